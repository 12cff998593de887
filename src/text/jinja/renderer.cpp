#include "text/jinja/renderer.h"

#include <utility>

#include "text/jinja/evaluator.h"
#include "text/jinja/lexer.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace bistable::jinja {
namespace {

enum class Flow : uint8_t { kOnward, kBreak, kContinue };

Value loop_variable(const Values& items, int64_t index) {
  const int64_t size = std::ssize(items);
  return Value::mapping({{"index0", Value::integer(index)},
                         {"index", Value::integer(index + 1)},
                         {"first", Value::boolean(index == 0)},
                         {"last", Value::boolean(index + 1 == size)},
                         {"length", Value::integer(size)},
                         {"revindex0", Value::integer(size - index - 1)},
                         {"revindex", Value::integer(size - index)},
                         {"depth0", Value::integer(0)},
                         {"depth", Value::integer(1)},
                         {"previtem", index > 0 ? items[index - 1] : Value()},
                         {"nextitem", index + 1 < size ? items[index + 1] : Value()}});
}

class Renderer {
 public:
  explicit Renderer(const Members& variables) : scopes_{Scope(variables.begin(), variables.end())} {}

  std::string render(const Block& body, std::string_view source) try {
    return capture(body);
  } catch (const Error& error) {
    fail_at(source, line_, error.what());
  }

 private:
  Value evaluate(const Expression& expression) { return Evaluator(scopes_, budget_).evaluate(expression); }

  template <typename Action>
  auto in_new_scope(Action act) {
    scopes_.emplace_back();
    const auto result = act();
    scopes_.pop_back();
    return result;
  }

  Flow run_scoped(const Block& body) {
    return in_new_scope([&] { return run(body); });
  }

  std::string capture(const Block& body) {
    std::string outer = std::exchange(out_, {});
    run_scoped(body);
    return std::exchange(out_, std::move(outer));
  }

  Flow run(const Block& body) {
    for (const Statement& statement : body) {
      if (const Flow flow = run(statement); flow != Flow::kOnward) return flow;
    }
    return Flow::kOnward;
  }

  Flow run(const Statement& statement) {
    line_ = statement.line;
    budget_.step();
    switch (statement.type) {
      case Statement::Type::kIf:
        return run(chosen_branch(statement));
      case Statement::Type::kFor:
        return run_loop(statement);
      case Statement::Type::kScope:
        return run_scoped(statement.body);
      case Statement::Type::kBreak:
        return Flow::kBreak;
      case Statement::Type::kContinue:
        return Flow::kContinue;
      case Statement::Type::kSet:
        assign(statement.target, evaluate(statement.value));
        break;
      case Statement::Type::kSetBlock:
        assign(statement.target, Value::string(capture(statement.body)));
        break;
      case Statement::Type::kPrint:
        print(evaluate(statement.value));
        break;
    }
    return Flow::kOnward;
  }

  void print(const Value& value) {
    budget_.spend(value.weight());
    append(out_, to_text(value));
  }

  bool holds(const Branch& branch) {
    line_ = branch.line;
    return evaluate(branch.condition).truthy();
  }

  const Block& chosen_branch(const Statement& statement) {
    for (const Branch& branch : statement.branches) {
      if (holds(branch)) return branch.body;
    }
    return statement.body;
  }

  Values iterate(const Value& value) {
    Values items = value.iterate();
    budget_.spend(items.size() * sizeof(Value) + (value.has_items() ? 0 : value.weight()));
    return items;
  }

  Flow run_loop(const Statement& loop) {
    const Branch& pass = loop.branches.front();
    Values items = iterate(evaluate(loop.value));
    std::erase_if(items, [&](const Value& item) {
      return !in_new_scope([&] {
        assign(loop.target, item);
        return holds(pass);
      });
    });
    // Jinja runs the `else` part unless some pass reached the end of the body.
    bool completed_a_pass = false;
    for (int64_t index = 0; index < std::ssize(items); ++index) {
      const Flow flow = in_new_scope([&] {
        assign(loop.target, items[index]);
        scopes_.back()["loop"] = loop_variable(items, index);
        budget_.spend(scopes_.back()["loop"].length() * sizeof(Members::value_type));
        return run(pass.body);
      });
      if (flow == Flow::kBreak) break;
      completed_a_pass |= flow == Flow::kOnward;
    }
    return completed_a_pass ? Flow::kOnward : run_scoped(loop.body);
  }

  void assign(const Expression& target, const Value& value) {
    budget_.step();
    const auto& parts = target.operands;
    if (target.type == Expression::Type::kVariable) {
      scopes_.back()[target.name] = value;
    } else if (target.type == Expression::Type::kSubscript) {
      evaluate(parts[0]).assign(parts[1].literal.as_string(), value);
    } else {
      const Values items = iterate(value);
      if (items.size() != parts.size()) fail("cannot unpack {} values into {} names", items.size(), parts.size());
      for (size_t at = 0; at < items.size(); ++at) assign(parts[at], items[at]);
    }
  }

  std::vector<Scope> scopes_;
  Budget budget_;
  std::string out_;
  int line_ = 1;
};

}  // namespace

std::string render(const Block& body, const Members& variables, std::string_view source) {
  return Renderer(variables).render(body, source);
}

}  // namespace bistable::jinja
