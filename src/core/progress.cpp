#include "core/progress.h"

#include <fmt/format.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <clocale>
#include <cmath>
#include <indicators/progress_bar.hpp>
#include <iostream>
#include <mutex>
#include <optional>
#include <sstream>

#include "core/unicode.h"

namespace bistable {

enum class Display : uint8_t { kNone, kLines, kBar };

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

constexpr auto kFirstBarAfter = 500ms;
constexpr auto kBarInterval = 100ms;
constexpr auto kFirstLineAfter = 3s;
constexpr auto kLineInterval = 10s;
constexpr const char* kEraseLine = "\r\033[K";

// spdlog starts out writing to stdout, which is for results.
Display start_silent() noexcept {
  spdlog::default_logger()->set_level(spdlog::level::off);
  return Display::kNone;
}

std::atomic<Display> display = start_silent();

std::string format_duration(Seconds duration) {
  const auto seconds = std::llround(std::ceil(duration.count()));
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m {:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h {:02}m", seconds / 3600, seconds / 60 % 60);
}

// The library gets no text to draw: it measures text through the user's locale, which it leaves switched on, and it
// reads out of bounds on bytes that are foreign to that locale.
std::string render_bar(int64_t percent) {
  const std::string locale = std::setlocale(LC_ALL, nullptr);
  std::ostringstream drawn;
  indicators::ProgressBar(indicators::option::Stream(drawn), indicators::option::BarWidth(20)).set_progress(percent);
  std::setlocale(LC_ALL, locale.c_str());
  const std::string line = drawn.str();
  return line.substr(line.find('['), line.find(']') - line.find('[') + 1);
}

}  // namespace

void start_logging(bool quiet) {
  const bool on_terminal = isatty(STDERR_FILENO) == 1;
  const bool with_bar = on_terminal && !quiet;
  // A message may hold a file's name, or a stranger's text.
  const auto write = [with_bar](const spdlog::details::log_msg& message) {
    const std::string line = printable_line({message.payload.data(), message.payload.size()});
    std::cerr << fmt::format("{}{}\n", with_bar ? kEraseLine : "", line);
  };
  auto logger = std::make_shared<spdlog::logger>("bistable", std::make_shared<spdlog::sinks::callback_sink_mt>(write));
  logger->set_level(quiet ? spdlog::level::warn : spdlog::level::info);
  spdlog::set_default_logger(std::move(logger));
  display = quiet ? Display::kNone : with_bar ? Display::kBar : Display::kLines;
}

struct Progress::State {
  struct Mark {
    Clock::time_point time;
    int64_t done;
  };

  std::string label;
  int64_t total = 1;
  Display shown_as = display;
  Clock::time_point start = Clock::now();
  Clock::time_point next_update = start + (shown_as == Display::kBar ? kFirstBarAfter : kFirstLineAfter);
  std::optional<Mark> first_report;
  bool bar_drawn = false;
  std::mutex mutex;

  // The pace is taken from the first report on, so that a resumed job's head start does not count as speed.
  [[nodiscard]] Seconds time_left(Mark now) const {
    const Mark from = first_report && first_report->done < now.done ? *first_report : Mark{start, 0};
    return Seconds(now.time - from.time) * static_cast<double>(total - now.done) /
           static_cast<double>(now.done - from.done);
  }
};

Progress::Progress(std::string label, int64_t total) : state_(std::make_unique<State>()) {
  state_->label = std::move(label);
  state_->total = total;
}

Progress::~Progress() {
  if (state_->bar_drawn) std::cerr << kEraseLine << std::flush;
}

void Progress::set(int64_t done, std::string_view detail) {
  State& state = *state_;
  if (state.shown_as == Display::kNone) return;
  const std::scoped_lock lock(state.mutex);
  const State::Mark now{Clock::now(), done};
  if (!state.first_report) state.first_report = now;
  if (now.time < state.next_update || done <= 0 || done >= state.total) return;

  const auto percent = static_cast<int64_t>(100 * static_cast<double>(done) / static_cast<double>(state.total));
  const auto status = fmt::format("{}%, {} left{}{}", percent, format_duration(state.time_left(now)),
                                  detail.empty() ? "" : ", ", printable(detail));
  if (state.shown_as == Display::kBar) {
    // With wrapping off, a long line is clipped and the next one still replaces it.
    std::cerr << fmt::format("{}\033[?7l{} {} {}\033[?7h", kEraseLine, printable(state.label), render_bar(percent),
                             status);
    state.bar_drawn = true;
    state.next_update = now.time + kBarInterval;
  } else {
    spdlog::info("{}: {}", state.label, status);
    state.next_update = now.time + kLineInterval;
  }
}

}  // namespace bistable
