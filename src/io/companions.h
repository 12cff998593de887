#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/json.h"
#include "io/files.h"

namespace bistable {

// A stranger's folder could link its README.md to a private file, which a copy of the model would then carry. So a link
// may lead only within the folder, into the hub's cache, or to a file of the same name.
void require_own_file(const fs::path& folder, const std::string& name);

// The text files beside a model's weights, by their names in a Hugging Face folder.
class Companions {
 public:
  using Find = std::function<std::optional<std::string>(const std::string& name)>;

  explicit Companions(const fs::path& folder);
  // For a model that holds the same in another form.
  Companions(fs::path place, Find find) : place_(std::move(place)), find_(std::move(find)) {}

  // For messages.
  [[nodiscard]] const fs::path& place() const { return place_; }

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const { return find_(name); }
  [[nodiscard]] std::string text(const std::string& name) const;
  // Empty if the file is not there.
  [[nodiscard]] Json object(const std::string& name) const;
  // tokenizer_config.json, with what older tokenizers keep only in special_tokens_map.json.
  [[nodiscard]] Json tokenizer_settings() const;
  // Does nothing if the file is not there.
  void copy(const std::string& name, const fs::path& folder) const;

 private:
  fs::path place_;
  Find find_;
};

}  // namespace bistable
