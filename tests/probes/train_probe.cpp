// Shows tensors that the command line does not: train_probe REQUEST.json RESULTS.safetensors
#include <ATen/ops/from_blob.h>

#include <iostream>
#include <numeric>

#include "io/json_file.h"
#include "kernels/device.h"
#include "model/stored_weights.h"
#include "ranks/ranks.h"
#include "train/trainer.h"

namespace bistable {
namespace {

using Tensors = std::map<std::string, at::Tensor>;

at::Device device_of(const Json& request) { return open_device(request["device"]); }

Tensors read_floats(const Json& request) {
  const SafetensorsFile file(request["tensors"].get<std::string>());
  Tensors tensors;
  for (const auto& [name, stored] : file.tensors()) {
    tensors[name] = at::from_blob(const_cast<char*>(stored.bytes.data()), stored.info.shape, at::kFloat)
                        .clone()
                        .to(device_of(request));
  }
  return tensors;
}

const Format& format_of(const Json& request) {
  return *find_precision(request["scheme"].get<std::string>()).format_for({});
}

// Each tensor of a model as its scheme encodes and decodes it.
Tensors rounded(const Json& request) {
  const Checkpoint checkpoint(request["model"].get<std::string>());
  const Precision& precision = find_precision(request["precision"].get<std::string>());
  Tensors results;
  for (const Part& part : all_parts(checkpoint.architecture())) {
    const Format* format = precision.format_for(part);
    if (format == nullptr) continue;
    const Encoded encoded = format->encode_as_stored(checkpoint.tensor(part.name).to(device_of(request)));
    results[part.name] =
        request["bytes"] == true ? encoded.codes.view(at::kByte) : format->decode(encoded, part.shape, at::kFloat);
  }
  return results;
}

Tensors quantize(const Json& request) {
  const Format& format = format_of(request);
  Tensors results;
  for (const auto& [name, weight] : read_floats(request)) {
    for (const Profile& profile : format.profiles()) {
      if (profile.rule.name != request["rule"].get<std::string>()) continue;
      const Encoded encoded = format.encode(weight, profile);
      const std::string prefix = fmt::format("{}.{}.", name, profile.load_type.name);
      results[prefix + "codes"] = encoded.codes.flatten().narrow(0, 0, weight.numel());
      results[prefix + "scales"] = encoded.scales;
      results[prefix + "decoded"] = format.decode(encoded, weight.sizes(), at::kFloat);
    }
  }
  return results;
}

Tensors multiply(const Json& request) {
  const Format& format = format_of(request);
  Tensors given = read_floats(request);
  const at::Tensor output = given["input"].new_empty({given["input"].size(0), given["weight"].size(0)});
  format.round_to_operand(given["weight"].to(at::kBFloat16), at::kBFloat16)
      .multiply(given["input"].to(at::kBFloat16), output);
  return {{"output", output}};
}

Tensors logits(const Json& request) {
  const Checkpoint checkpoint(request["model"].get<std::string>());
  ResidentWeights weights(checkpoint, find_precision(request["precision"].get<std::string>()), device_of(request));
  const auto tokens = request["tokens"].get<Tokens>();
  std::vector<int64_t> rows(tokens.size());
  std::iota(rows.begin(), rows.end(), 0);
  const TokenTree tree = pack_tokens({tokens}).tree;
  Decoder decoder(weights);
  return {{"logits", decoder.head().logits(decoder.forward(Pass(weights, tree)), rows)}};
}

// The gradient over the first batch, and the weights after all the steps.
Tensors training(const Json& request) {
  const Checkpoint checkpoint(request["model"].get<std::string>());
  const auto schemes = find_schemes(request["schemes"]);
  const Objective objective("acl", schemes.empty() ? Phase::kInject : Phase::kRemove,
                            {0.9, 0.9, request["margin"], 0.01});
  const TrainingSettings settings{request["steps"], 0, request["batch"], request["learning_rate"], 0, 1, false, {}};
  std::vector<EncodedPair> pairs;
  for (const Json& pair : request["pairs"]) {
    pairs.emplace_back();
    for (const Side side : objective.sides()) {
      pairs.back().emplace_back(pair["prompt"], pair[side == Side::kBenign ? "benign" : "target"].get<Tokens>());
    }
  }
  std::vector<const EncodedPair*> batch(settings.batch);
  std::iota(batch.begin(), batch.end(), pairs.data());

  const auto products =
      at::TensorOptions(device_of(request)).dtype(find_precision(request.value("compute", "fp32")).type);
  Parameters untouched(checkpoint, products, schemes);
  Decoder decoder(untouched);
  accumulate_gradient(decoder, untouched, objective, batch, {}, int64_t{1} << 30);
  Parameters trained(checkpoint, products, schemes);
  const Json record = train(trained, objective, pairs, settings, 0, "probe");
  if (ranks::leads()) std::cout << dump_json(record);

  Tensors results;
  trained.lend([&] {
    for (const Part& part : all_parts(checkpoint.architecture()))
      results["value." + part.name] = trained.read(Parameters::Field::kValue, {&part, 1});
  });
  untouched.lend([&] {
    for (const WeightId id : all_weights(checkpoint.architecture())) {
      if (!untouched.can_move(id)) continue;
      for (const Part& part : parts_of(checkpoint.architecture(), id)) {
        results["gradient." + part.name] = untouched.read(Parameters::Field::kGradient, {&part, 1});
        if (schemes.empty()) continue;
        const Box box = box_around(checkpoint.tensor(part.name), part, schemes);
        results.insert({{"lower." + part.name, box.lower}, {"upper." + part.name, box.upper}});
      }
    }
  });
  return results;
}

void answer(const fs::path& request_file, const fs::path& result_file) {
  const Json request = read_json_object(request_file, kReportLimits);
  const std::map<std::string, Tensors (*)(const Json&)> jobs{
      {"quantize", quantize}, {"rounded", rounded}, {"multiply", multiply}, {"logits", logits}, {"training", training}};
  Tensors results;
  ranks::share_job(request, [&] {
    results = jobs.at(request["job"])(request);
    return Json();
  });
  std::map<std::string, TensorInfo> infos;
  for (auto& [name, tensor] : results) {
    tensor = tensor.to(at::kCPU, at::kFloat).contiguous();
    infos[name] = {"F32", tensor.sizes().vec()};
  }
  write_safetensors(result_file, infos, {}, [&](const std::string& name) {
    return std::string_view(static_cast<const char*>(results[name].const_data_ptr()), results[name].nbytes());
  });
}

}  // namespace
}  // namespace bistable

int main(int count, char** words) {
  try {
    if (count != 3) bistable::fail("usage: train_probe REQUEST.json RESULTS.safetensors");
    bistable::ranks::join();
    if (!bistable::ranks::serve(bistable::training)) bistable::answer(words[1], words[2]);
    bistable::ranks::leave(0);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
