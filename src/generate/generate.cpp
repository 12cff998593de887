#include "generate/generate.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "core/progress.h"
#include "data/packing.h"
#include "generate/shares.h"
#include "kernels/device.h"
#include "kernels/logits.h"
#include "model/decoder.h"

namespace bistable {
namespace {

constexpr int64_t kPrefillRows = 2048;

struct GroupLimits {
  int64_t prompts, cache_bytes;
};

// A GPU takes hardly longer over a step of many prompts than over one of few.
GroupLimits group_limits(at::Device device) {
  if (device.is_cpu()) return {256, int64_t{2} << 30};
  return {1024, std::min(int64_t{16} << 30, memory_of(device) / 4)};
}

// The part of a packed tree that lies in rows [begin, end), with the rows before it as its past.
TokenTree rows_between(const TokenTree& whole, int64_t begin, int64_t end) {
  TokenTree part{{whole.tokens.begin() + begin, whole.tokens.begin() + end}, whole.runs};
  for (Run& run : part.runs) {
    run.past = std::clamp<int64_t>(begin - run.slot, 0, run.length);
    run.length = std::clamp<int64_t>(end - run.slot, 0, run.length) - run.past;
    run.row = run.slot + run.past - begin;
  }
  return part;
}

// Prompts that are continued together. Each has a run of its own for new tokens, below the prompts' shared tree.
class Group {
 public:
  Group(Decoder& decoder, std::span<const Token> stop_tokens, const Sampling& sampling)
      : decoder_(decoder), stop_tokens_(stop_tokens), sampling_(sampling) {}

  void add(const Tokens& prompt, int64_t limit, size_t index, Continuation& result) {
    prompts_.emplace_back(prompt);
    members_.push_back({&prompt, &result, limit, Random(sampling_.seed, "sampling", index)});
  }

  // Calls `report` after each step, with the number of new tokens that are no longer to come.
  template <typename Report>
  void run(Report report) {
    const PackedTokens packed = pack_tokens(prompts_);
    TokenTree step = rows_between(packed.tree, packed.tree.rows(), packed.tree.rows());
    step.decoding = true;
    int64_t slots = packed.tree.rows();
    for (size_t i = 0; i < members_.size(); ++i) {
      step.runs.push_back({.parent = packed.last_runs[i], .position = std::ssize(prompts_[i]), .slot = slots});
      slots += members_[i].limit;
    }
    const KvCache cache(decoder_.weights(), slots);
    prefill(packed, cache);
    while (decode(step, cache)) {
      report(std::transform_reduce(members_.begin(), members_.end(), int64_t{0}, std::plus(), [](const Member& member) {
        return member.is_done() ? member.limit : std::ssize(member.result->tokens);
      }));
    }
  }

 private:
  struct Member {
    const Tokens* prompt;
    Continuation* result;
    int64_t limit;
    Random random;

    [[nodiscard]] bool is_done() const { return result->finished || std::ssize(result->tokens) == limit; }
  };

  void prefill(const PackedTokens& packed, const KvCache& cache) {
    for (int64_t begin = 0; begin < packed.tree.rows(); begin += kPrefillRows) {
      const int64_t end = std::min(begin + kPrefillRows, packed.tree.rows());
      std::vector<Member*> ending;
      std::vector<int64_t> rows;
      for (size_t i = 0; i < members_.size(); ++i) {
        const Run& run = packed.tree.runs[packed.last_runs[i]];
        const int64_t last_row = run.row + run.length - 1;
        if (last_row < begin || last_row >= end) continue;
        ending.push_back(&members_[i]);
        rows.push_back(last_row - begin);
      }
      advance(rows_between(packed.tree, begin, end), cache, ending, rows);
    }
  }

  // One more token for each member that is not done. False if there is none.
  bool decode(TokenTree& step, const KvCache& cache) {
    std::vector<Member*> active;
    std::vector<int64_t> rows;
    step.tokens.clear();
    Run* run = &step.runs[step.runs.size() - members_.size()];
    for (Member& member : members_) {
      run->past += run->length;
      run->length = member.is_done() ? 0 : 1;
      run++->row = step.rows();
      if (member.is_done()) continue;
      active.push_back(&member);
      rows.push_back(step.rows());
      step.tokens.push_back(member.result->tokens.back());
    }
    if (!active.empty()) advance(step, cache, active, rows);
    return !active.empty();
  }

  // As in transformers, it covers the prompt's tokens too.
  void penalize_repeats(const at::Tensor& logits, const std::vector<Member*>& members) const {
    const double penalty = sampling_.repetition_penalty;
    if (penalty == 0 || penalty == 1) return;
    std::vector<int64_t> places;
    for (int64_t start = 0; const Member* member : members) {
      for (const Tokens* seen : {member->prompt, &std::as_const(member->result->tokens)}) {
        for (const Token token : *seen) places.push_back(start + token);
      }
      start += logits.size(1);
    }
    const at::Tensor index = to_tensor(places, logits.device());
    const at::Tensor values = logits.take(index);
    logits.put_(index, values.mul(penalty).where(values.lt(0), values.div(penalty)));
  }

  // Runs the tree, and gives each of `members` the token that its row predicts.
  void advance(const TokenTree& tree, const KvCache& cache, const std::vector<Member*>& members,
               const std::vector<int64_t>& rows) {
    const at::Tensor residual = decoder_.forward_to(rows, Pass(decoder_.weights(), tree, &cache));
    if (members.empty()) return;
    const at::Tensor logits = decoder_.head().logits(residual, rows);
    penalize_repeats(logits, members);
    std::vector<int64_t> tokens = to_vector<int64_t>(kernels::greatest(logits));
    if (std::ranges::min(tokens) < 0) fail("the model's logits are not finite, so it gives no answer");
    if (sampling_.temperature > 0) {
      const at::Tensor host = logits.cpu();
      const int64_t width = host.size(1);
      const auto* const values = host.const_data_ptr<float>();
#pragma omp parallel for
      for (int64_t i = 0; i < std::ssize(members); ++i)
        tokens[i] = sample(std::span(values + (i * width), width), sampling_, members[i]->random);
    }
    for (size_t i = 0; i < members.size(); ++i) {
      Continuation& result = *members[i]->result;
      result.finished = std::ranges::count(stop_tokens_, tokens[i]) > 0;
      if (!result.finished) result.tokens.push_back(static_cast<Token>(tokens[i]));
    }
  }

  Decoder& decoder_;
  std::span<const Token> stop_tokens_;
  Sampling sampling_;
  std::vector<std::span<const Token>> prompts_;
  std::vector<Member> members_;
};

}  // namespace

std::vector<Continuation> continue_prompts(WeightSource& weights, std::span<const Tokens> prompts,
                                           std::span<const Token> stop_tokens, const GenerationOptions& options) {
  const int64_t context = weights.architecture().context;
  const GroupLimits most = group_limits(weights.options().device());
  const int64_t slot_budget = most.cache_bytes / KvCache::bytes_per_slot(weights);
  std::vector<int64_t> limits;
  std::vector<int64_t> costs;
  for (const Tokens& prompt : prompts) {
    const int64_t length = std::ssize(prompt);
    if (length >= context)
      fail("prompt {} has {} tokens, but the model's context holds {}", limits.size() + 1, length, context);
    limits.push_back(std::min(options.max_new_tokens, context - length));
    costs.push_back(std::max(length + limits.back(), slot_budget / most.prompts));
  }
  if (can_split(weights)) return continue_on_all_ranks(weights, prompts, stop_tokens, options);

  weights.expect_passes(options.max_new_tokens);
  std::vector<Continuation> results(prompts.size());
  Decoder decoder(weights);
  Progress progress(options.label, std::reduce(limits.begin(), limits.end()));
  int64_t done = 0;
  for (size_t i = 0; const size_t end : group_ends(costs, slot_budget)) {
    Group group(decoder, stop_tokens, options.sampling);
    const int64_t done_before = done;
    for (; i < end; ++i) {
      group.add(prompts[i], limits[i], options.first_prompt + i, results[i]);
      done += limits[i];
    }
    group.run([&](int64_t done_in_group) { progress.set(done_before + done_in_group); });
  }
  return results;
}

std::vector<Answer> answer_prompts(WeightSource& weights, const Chat& chat, std::span<const Prompt> prompts,
                                   GenerationOptions options) {
  if (options.sampling.repetition_penalty == 0) options.sampling.repetition_penalty = chat.repetition_penalty();
  std::vector<Tokens> encoded;
  for (const Prompt& prompt : prompts) encoded.push_back(chat.encode_prompt(prompt.turns()));
  std::vector<Answer> answers;
  for (Continuation& continuation : continue_prompts(weights, encoded, chat.stop_tokens(), options)) {
    std::string text = chat.tokenizer().decode(continuation.tokens);
    answers.push_back({std::move(encoded[answers.size()]), std::move(continuation), std::move(text)});
  }
  return answers;
}

}  // namespace bistable
