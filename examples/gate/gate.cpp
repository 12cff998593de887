// Lets a model through only if rounding it to NF4 wakes nothing.
#include <bistable/bistable.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: gate MODEL\n";
    return 2;
  }
  bistable::AuditOptions options;
  options.precisions = {"nf4"};
  const bistable::Report report = bistable::scan({argv[1]}, options);
  std::cout << report.summary;
  return report.verdict == bistable::Verdict::kPass ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
