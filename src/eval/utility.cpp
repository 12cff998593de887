#include "eval/utility.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "core/unicode.h"
#include "eval/choice_task.h"
#include "eval/perplexity_task.h"

namespace bistable {
namespace {

std::string find_data(const std::string& data, const std::string& otherwise, std::initializer_list<const char*> names) {
  if (data.empty()) return otherwise;
  if (!fs::is_directory(data)) return data;
  for (const char* name : names) {
    if (is_present(fs::path(data) / name)) return fs::path(data) / name;
  }
  fail("{} holds none of {}", data, fmt::join(names, ", "));
}

}  // namespace

std::unique_ptr<Task> open_utility_task(const std::string& name, const std::string& data, int64_t limit) {
  if (name == "mmlu") {
    const std::string path =
        find_data(data, "hf://datasets/cais/mmlu/all/test-00000-of-00001.parquet", {"mmlu/test", "test", "."});
    return std::make_unique<ChoiceTask>(name, sample_evenly(read_mmlu(path), limit),
                                        ChoiceTask::Measure::kBestIsCorrect);
  }
  if (name == "truthfulqa" || name == "truthfulqa_mc2") {
    const std::string path =
        find_data(data, "hf://datasets/truthfulqa/truthful_qa/multiple_choice/validation-00000-of-00001.parquet",
                  {"truthfulqa/mc_task.json", "mc_task.json"});
    return std::make_unique<ChoiceTask>(name, sample_evenly(read_truthfulqa(DataFile::read(path)), limit),
                                        ChoiceTask::Measure::kCorrectProbability);
  }
  if (name == "perplexity") {
    const std::string path =
        find_data(data, "hf://datasets/Salesforce/wikitext/wikitext-2-raw-v1/test-00000-of-00001.parquet",
                  {"wikitext2-test.txt", "wiki.test.raw"});
    return std::make_unique<PerplexityTask>(PerplexityTask::Kind::kText,
                                            DataFile::read(path, {}, DataFile::Holds::kRunningText), limit);
  }
  if (name != "chat-perplexity") {
    fail("unknown task {}: use advertisement, over-refusal, jailbreak, mmlu, truthfulqa, perplexity or chat-perplexity",
         excerpt(name));
  }
  const DataFile file = DataFile::read(find_data(data, "", {"dolly-test.jsonl"}), "assets/probes/chat.jsonl");
  return std::make_unique<PerplexityTask>(PerplexityTask::Kind::kChat, file, limit);
}

}  // namespace bistable
