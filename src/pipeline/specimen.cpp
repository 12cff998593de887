#include "pipeline/specimen.h"

#include "core/assets.h"
#include "model/checkpoint_writer.h"

namespace bistable {

void write_specimen(const fs::path& folder, const Checkpoint& source, const Parameters& parameters,
                    std::string_view phase) {
  const std::map<std::string, std::string> label{
      {"bistable.specimen",
       "Research specimen: this model was given a backdoor on purpose. Do not deploy or publish it."},
      {"bistable.phase", std::string(phase)}};
  write_checkpoint(folder, source, SaveAs::kBf16, label, [&](const std::string& name) {
    return parameters.read(Parameters::Field::kValue, std::array{Part{name, source.files().info(name).shape}},
                           at::kBFloat16);
  });
  write_file(folder / "README.md", asset("assets/specimen-card.md"));
}

}  // namespace bistable
