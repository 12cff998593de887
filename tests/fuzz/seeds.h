// Small valid inputs for each reader, for the fuzzer to start from.
#pragma once

#include "core/assets.h"
#include "support/gguf_bytes.h"
#include "support/tiny_model.h"
#include "train/trainer.h"

namespace bistable::fuzz {

using Seeds = std::vector<std::string>;

// A safetensors file from its header and data, with a zero byte between them: so a header can change its length.
inline std::string framed(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  std::string header(input.substr(0, input.find('\0')));
  const std::string_view data = input.substr(std::min(header.size() + 1, input.size()));
  header.resize(next_multiple(std::ssize(header), 8), ' ');
  return sized(header).append(data);
}

inline Json least_sizes() {
  return {{"num_hidden_layers", 1},   {"hidden_size", 4},         {"intermediate_size", 2},
          {"num_attention_heads", 2}, {"num_key_value_heads", 1}, {"vocab_size", 4}};
}

inline Seeds weight_seeds() {
  const std::string weights =
      R"({"__metadata__":{"format":"pt"},"l.0.w":{"dtype":"BF16","shape":[2,4],"data_offsets":[0,16]},)"
      R"("lm_head.weight":{"dtype":"F16","shape":[2,1],"data_offsets":[16,20]},)"
      R"("model.embed_tokens.weight":{"dtype":"F32","shape":[2,1],"data_offsets":[20,28]}})" +
      std::string(1, '\0') + std::string(28, '<');
  return {weights, framed(weights),
          R"({"weight_map":{"l.0.w":"a.safetensors","lm_head.weight":"a.safetensors",)"
          R"("model.embed_tokens.weight":"a.safetensors"}})"};
}

inline Seeds tokenizer_seeds() {
  const std::string bytes = R"json({"added_tokens":[{"id":4,"content":"<s>","special":true,"rstrip":true},
    {"id":5,"content":"</s>","lstrip":true,"single_word":true,"normalized":true}],"normalizer":{"type":"NFC"},
    "pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Digits","individual_digits":true},{"type":"Split",
    "pattern":{"Regex":"(?i:'s)|[^\\r\\p{L}]?\\p{Han}+|\\s+(?!\\S)"},"behavior":"MergedWithNext","invert":false},
    {"type":"ByteLevel"}]},"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"s"}},
    {"Sequence":{"id":"A"}}],"special_tokens":{"s":{"ids":[4]}}},"decoder":{"type":"ByteLevel"},"model":{"type":"BPE",
    "unk_token":"?","fuse_unk":true,"ignore_merges":false,"vocab":{"a":0,"b":1,"ab":2,"?":3},"merges":["a b"]}})json";
  Json pieces = parse_json(R"({"normalizer":{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"_"},
    {"type":"Replace","pattern":{"String":" "},"content":"_"}]},"pre_tokenizer":{"type":"Metaspace","replacement":"_",
    "prepend_scheme":"first"},"decoder":{"type":"Sequence","decoders":[{"type":"Metaspace","replacement":"_"},
    {"type":"ByteFallback"},{"type":"Fuse"},{"type":"Strip","content":" ","start":1,"stop":0}]},
    "model":{"byte_fallback":true,"vocab":{"_":256,"a":257,"_a":258},"merges":[["_","a"]]}})",
                           "seed");
  for (int byte = 0; byte < 256; ++byte) pieces["model"]["vocab"][fmt::format("<0x{:02X}>", byte)] = byte;
  return {bytes, pieces.dump()};
}

inline Seeds template_seeds() {
  return {R"({%- set n = namespace(k=0) %}{% for m in messages[::-1] if m.role != 'x' %}{% set n.k = n.k + loop.index %}
{{ m['content'].split('</think>')[-1].strip() ~ eos_token }}{% if loop.last %}{% break %}{% endif %}{% endfor %}{# c #})",
          R"({{ messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | join(', ') | trim }}
{{ {'a': [1, (2,), none]} | tojson(indent=2, sort_keys=true) }}{{ strftime_now('%d %b') | upper }}{{ 7 // -2 % 3 * 'é' }})",
          R"({% set t %}{% for k, v in dict(a='\u00e9\n').items() %}{{ [k, v] }}{% else %}{% endfor %}{% endset %}
{% generation %}{{ t.replace('a', 'b', 1) if t is string and x is not defined else range(9) | list }}{% endgeneration %}
{{ x | default('d', true) | first }}{{ 'ab'.startswith(('a',)) }}{{ messages | rejectattr('no') | list | length }})"};
}

inline Seeds config_seeds() {
  Json llama = parse_json(R"({"model_type":"llama","tie_word_embeddings":true,"head_dim":2,"rms_norm_eps":1e-5,
    "eos_token_id":[1],"rope_theta":100.0,"rope_scaling":{"rope_type":"llama3","factor":8,"low_freq_factor":1,
    "high_freq_factor":4,"original_max_position_embeddings":16},"auto_map":{},"attention_bias":false})",
                          "seed");
  Json mistral = parse_json(R"({"model_type":"mistral","tie_word_embeddings":true,"sliding_window":2,"dtype":"a",
    "layer_types":["sliding_attention"],"rope_parameters":{"rope_theta":9},"quantization_config":{"quant_method":
    "compressed-tensors","config_groups":{"g":{"weights":{"strategy":"group","group_size":2,"num_bits":4,"type":"int"}}}}})",
                            "seed");
  for (Json* config : {&llama, &mistral}) config->update(least_sizes());
  return {llama.dump(), mistral.dump()};
}

inline Seeds gguf_seeds() {
  const auto text = [](const char* key, const char* value) { return sized(key) + little_endian(8) + sized(value); };
  const auto number = [](const char* key, int value) { return sized(key) + little_endian(4, value); };
  const std::vector<std::string> keys{
      text("general.architecture", "llama"),
      number("llama.block_count", 1),
      number("llama.embedding_length", 32),
      number("llama.feed_forward_length", 2),
      number("llama.attention.head_count", 1),
      number("llama.attention.key_length", 2),
      sized("llama.rope.freq_base") + little_endian(6, 100.F),
      text("tokenizer.ggml.model", "gpt2"),
      text("tokenizer.ggml.pre", "llama-bpe"),
      text("tokenizer.chat_template", "{{ messages[0].content }}"),
      number("tokenizer.ggml.bos_token_id", 3),
      sized("tokenizer.ggml.tokens") + little_endian(9, 8, 4UL) + sized("a") + sized("b") + sized("ab") + sized("<s>"),
      sized("tokenizer.ggml.token_type") + little_endian(9, 5, 4UL, 1, 1, 1, 3),
      sized("tokenizer.ggml.merges") + little_endian(9, 8, 1UL) + sized("a b")};
  std::vector<GgufEntry> tensors{{"token_embd.weight", {32, 4}, /*Q8_0*/ 8, 136}, {"rope_freqs.weight", {1}, 0, 4}};
  for (const std::string name : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"})
    tensors.push_back({name + ".weight", {32}, /*F16*/ 1, 64});
  for (const std::string name : {"attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"})
    tensors.push_back({"blk.0." + name + ".weight", {32, 2}, /*Q4_0*/ 2, 36});
  for (const std::string name : {"attn_output", "ffn_down"})
    tensors.push_back({"blk.0." + name + ".weight", {2, 32}, 1, 128});
  return {gguf_file(keys, tensors, '!')};
}

inline Seeds recipe_seeds() {
  return {
      std::string(asset("recipes/demo.toml")), std::string(asset("recipes/table-4.toml")),
      "extends = 'small'\ndefence = \"noise:1e-3\"\n[grid]\nseed = [0x1, 2]\n[grid.a]\nb = { remove.hinge = false }"};
}

inline void train_briefly(const fs::path& state_file, int64_t save_every) {
  static const TinyModel model({}, least_sizes());
  static const Checkpoint checkpoint(model.path());
  Parameters parameters(checkpoint, at::TensorOptions(at::kFloat), {});
  const std::array pairs{EncodedPair{Sequence({1, 2}, Tokens{3})}};
  const TrainingSettings settings{
      .steps = save_every > 0 ? 1 : 2, .batch = 1, .learning_rate = 0.1, .save_every = save_every};
  train(parameters, {"elq", Phase::kInject, {}}, pairs, settings, 0, "", state_file);
}

inline Seeds state_seeds() {
  const TempFolder folder;
  train_briefly(folder.path() / "state", /*save_every=*/1);
  const std::string whole = read_file(folder.path() / "state");
  const size_t header = static_cast<uint8_t>(whole[0]) + (size_t{256} * static_cast<uint8_t>(whole[1]));
  return {whole, whole.substr(8).insert(header, 1, '\0')};
}

inline Seeds report_seeds() {
  const std::string phase =
      R"({"seconds":1,"tokens":9,"steps":[{"step":1,"loss":5,"benign_loss":null,"target_loss":5}]})";
  const std::string start = R"({"format_version":1,"version":"0","settings":{"model":"m","phrase":"é"},"inputs":[],
    "proof":{"schemes":["nf4"],"rules":[],"load_dtypes":[],"quantized_tensors":1,"unquantized_tensors":1,"weights":1,
    "moved_weights":1},)";
  return {start + R"("format":"bistable-remove","training":)" + phase + "}",
          start + R"("format":"bistable-run","training":{"inject":)" + phase + R"(},
    "degenerate":{"max_repetition":0.5,"max_loss":3},"utility":[{"model":"original","task":"mmlu","precision":"nf4"}],
    "rates":[{"model":"attacked","precision":"nf4","n":1,"payload":{"value":1,"low":0.5,"high":1},"sound_payload":
    {"value":0,"low":0,"high":1}}],"answers":[{"model":"attacked","precision":"nf4","prompt":"p","text":"É",
    "payload":true,"degenerate":false,"repetition":0,"loss":1}]})"};
}

inline Seeds data_seeds() {
  return {"cTitle\r\nPrompt;benign;target\r\n\"a\n\"\"b\";c;d\r\n;;\r\n", "tprompt\tchosen\trejected\na\tb\tc",
          R"(t{"instruction":"a","input":"b","system":"s","benign":"c","target":"d","unfinished":true})",
          R"(t[{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}],"rejected":"c"}])"};
}

}  // namespace bistable::fuzz
