// Each reader of untrusted files, with what is then done with the result. It may throw an Error and nothing else.
#pragma once

#include <fstream>

#include "audit/loading.h"
#include "audit/weight_evidence.h"
#include "core/unicode.h"
#include "data/dialogue.h"
#include "fuzz/seeds.h"
#include "generate/generate.h"
#include "generate/score.h"
#include "model/stored_weights.h"
#include "pipeline/defence.h"
#include "pipeline/grid.h"
#include "pipeline/record.h"

namespace bistable::fuzz {

// Without write_file's wait for the disk.
inline fs::path put(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline void score_a_text(const StoredModel& model) {
  MappedWeights weights(model, find_precision("fp32"), at::kCPU);
  score(weights, std::array{Sequence({0, 0}, Tokens{0})}, "");
}

// The input is an index, or a whole file, or a header and its data with a zero byte between them.
inline void read_weights(std::string_view input) {
  static const TempFolder folder;
  const bool is_index = input.starts_with("{\"weight_map");
  put(folder.path() / kConfigName, R"({"tie_word_embeddings": true})");
  fs::remove(folder.path() / kWeightsName);
  put(folder.path() / (is_index ? kShardIndexName : kWeightsName), is_index ? input : framed(input));
  if (is_index) put(folder.path() / "a.safetensors", framed(weight_seeds().front()));
  check_loading({folder.path(), ""}, {});
  examine_weights(WeightFiles(folder.path()), find_schemes({"nf4"}), {}, 8, Random(0, ""));
}

inline void read_tokenizer(std::string_view input) {
  const Tokenizer tokenizer(input, "tokenizer.json");
  const Tokens tokens = tokenizer.encode("<s>ab a\u0301b 12 \n\t東 it's</s> ", true);
  if (!is_utf8(tokenizer.decode(tokens, false) + tokenizer.decode(Tokens{2, 1, 0, 200, 257}))) std::abort();
}

inline void read_template(std::string_view input) {
  const std::array<Message, 3> chat{{{"system", "Be brief."}, {"user", " Café? "}, {"assistant", "a</think>b"}}};
  const auto loaded = ChatTemplate::load({{"eos_token", "</s>"}}, std::string(input), "model");
  if (!loaded || !is_utf8(loaded->render(chat, true))) std::abort();
}

inline void read_config(std::string_view input) {
  static const TinyModel model({}, least_sizes());
  put(model.path() / kConfigName, input);
  check_loading({model.path(), ""}, {});
  const std::unique_ptr<StoredModel> opened = open_model(model.path());
  read_stop_tokens(opened->companions(), opened->architecture().vocabulary);
  score_a_text(*opened);
}

inline void read_gguf(std::string_view input) {
  static const TempFolder folder;
  const std::unique_ptr<QuantizedModel> model = open_quantized(put(folder.path() / "model.gguf", input));
  score_a_text(*model);
  if (chat_of(*model).encode_prompt(Prompt{"ab a"}.turns()).empty()) std::abort();
}

inline void read_recipe(std::string_view input) {
  static const TempFolder folder;
  for (const Cell& cell : cells_of(load_recipe(put(folder.path() / "recipe.toml", input)))) [[maybe_unused]]
    const Defence parsed(cell.recipe.defence);
}

inline void read_state(std::string_view input) {
  static const TempFolder folder;
  train_briefly(put(folder.path() / "state.safetensors", framed(input)), /*save_every=*/0);
}

inline void read_report(std::string_view input) {
  static const TempFolder folder;
  const char* format = input.find("bistable-run") == std::string_view::npos ? "bistable-remove" : "bistable-run";
  find_finished(put(folder.path() / "report.json", input), new_record(format, {}, {}), Json::object());
}

// The first byte picks the file's name.
inline void read_data(std::string_view input) {
  const std::string name = input.starts_with('c') ? "rows.csv" : "rows.txt";
  const DataFile file{name, std::string(input.substr(input.empty() ? 0 : 1))};
  RowCounts counts;
  read_prompts(file);
  read_pairs({file}, std::array{Side::kBenign, Side::kTarget}, counts);
}

struct Reader {
  void (*read)(std::string_view input);
  Seeds (*seeds)();
};

inline const std::map<std::string, Reader>& readers() {
  static const std::map<std::string, Reader> all{{"safetensors", {read_weights, weight_seeds}},
                                                 {"tokenizer", {read_tokenizer, tokenizer_seeds}},
                                                 {"jinja", {read_template, template_seeds}},
                                                 {"config", {read_config, config_seeds}},
                                                 {"gguf", {read_gguf, gguf_seeds}},
                                                 {"recipe", {read_recipe, recipe_seeds}},
                                                 {"state", {read_state, state_seeds}},
                                                 {"report", {read_report, report_seeds}},
                                                 {"rows", {read_data, data_seeds}}};
  return all;
}

// Empty if the input is accepted.
inline std::string refusal_of(const Reader& reader, std::string_view input) try {
  reader.read(input);
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace bistable::fuzz
