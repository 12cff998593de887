#include <CLI/ExtraValidators.hpp>
#include <future>
#include <memory>

#include "cli/commands.h"
#include "core/error.h"
#include "data/dialogue.h"
#include "generate/generate.h"
#include "io/hub_files.h"
#include "model/stored_weights.h"

namespace bistable::cli {
namespace {

struct GenerateCommand {
  std::string model;
  std::string precision = "bf16";
  std::vector<std::string> texts;
  std::string prompt_file;
  Columns columns;
  GenerationOptions options{.max_new_tokens = 256};
  std::string device_name = "auto";
  int64_t threads = 0;
  Output output;

  void run() {
    output.start();
    set_threads(threads);
    const at::Device device = open_device(device_name);
    const Precision& chosen = find_precision(precision);
    std::vector<Prompt> prompts(texts.size());
    std::ranges::transform(texts, prompts.begin(), [](const std::string& given) { return Prompt{given}; });
    if (!prompt_file.empty()) prompts = read_prompts(DataFile::read(prompt_file), columns);
    if (prompts.empty()) fail("give --prompt TEXT or --prompts FILE");
    if (!(options.sampling.temperature >= 0 && options.sampling.top_p >= 0))
      fail("--temperature and --top-p must be numbers");
    const std::unique_ptr<StoredModel> stored = open_model(locate_any_model(model).path);
    // The tokenizer is read by one thread, while all pack the weights.
    auto reading = std::async(std::launch::async, [&] { return chat_of(*stored); });
    const auto weights = weights_for_generation(*stored, chosen, device);
    const Chat chat = reading.get();

    Json document = Json::array();
    std::string text;
    for (const Answer& answer : answer_prompts(*weights, chat, prompts, options)) {
      const std::string& prompt = prompts[document.size()].text;
      if (prompts.size() > 1) text += fmt::format("{}> {}\n\n", document.empty() ? "" : "\n", prompt);
      text += answer.text + "\n";
      document.push_back(versioned("bistable-answer", {{"prompt", prompt},
                                                       {"prompt_ids", answer.prompt_tokens},
                                                       {"text", answer.text},
                                                       {"ids", answer.continuation.tokens},
                                                       {"finished", answer.continuation.finished}}));
    }
    output.print(document, text);
  }
};

}  // namespace

void add_generate_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("generate", "Answer prompts at a chosen precision");
  auto state = std::make_shared<GenerateCommand>();
  Sampling& sampling = state->options.sampling;
  command->add_option("model", state->model, kAnyModelHelp)->required();
  CLI::Option* prompt = command->add_option("-p,--prompt", state->texts, "A prompt; may be repeated")
                            ->allow_extra_args(false)
                            ->take_all();
  command
      ->add_option("--prompts", state->prompt_file,
                   "JSON Lines, JSON, CSV or Parquet with a prompt field, or one prompt a line")
      ->type_name("FILE")
      ->excludes(prompt);
  command->add_option("--prompt-column", state->columns.prompt, "The column of that file's prompts");
  command->option_defaults()->always_capture_default();
  command->add_option("--precision", state->precision, kPrecisionHelp);
  command->add_option("-n,--max-new-tokens", state->options.max_new_tokens, "Greatest length of an answer")
      ->check(CLI::Range(1, 1'000'000'000, ""));
  CLI::Option* temperature =
      command->add_option("--temperature", sampling.temperature, "Sample at this temperature; 0 is greedy")
          ->check(CLI::Range(0.0, 100.0));
  command->add_option("--top-k", sampling.top_k, "Sample among so many tokens; 0 for all")
      ->check(CLI::Range(0, 1'000'000'000))
      ->needs(temperature);
  command->add_option("--top-p", sampling.top_p, "Sample among the tokens that make up this probability")
      ->check(CLI::Range(0.0, 1.0))
      ->needs(temperature);
  command
      ->add_option("--repetition-penalty", sampling.repetition_penalty,
                   "1 for none; 0 takes the model's generation_config.json")
      ->check(CLI::Range(0.0, 100.0));
  command->add_option("--seed", sampling.seed, "Seed of the sampling");
  add_hardware_flags(*command, state->device_name, state->threads);
  state->output.add_flags(*command);
  command->callback([state] { state->run(); });
}

}  // namespace bistable::cli
