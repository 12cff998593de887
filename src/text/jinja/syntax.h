#pragma once

#include <string>
#include <vector>

#include "text/jinja/value.h"

namespace bistable::jinja {

struct Expression {
  enum class Type : uint8_t {
    kLiteral,
    kUnsupported,  // name: what is refused, once it is reached
    kVariable,     // name
    kList,         // items
    kTuple,        // items
    kDict,         // key, value, key, value, ...
    kSubscript,    // object, key
    kSlice,        // object, start, stop, step
    kNot,          // operand
    kAnd,          // left, right
    kOr,           // left, right
    kOperator,     // name; left, right
    kConditional,  // condition, then, otherwise
    kCall,         // function, arguments
    kMethod,       // name; object, arguments
    kFilter,       // name; subject, arguments
    kTest,         // name; subject, arguments
  };

  Type type = Type::kLiteral;
  std::string name{};
  std::vector<Expression> operands{};
  Value literal{};
  std::string keyword{};  // of an argument that is passed by name
  int height = 1;
};

struct Statement;
using Block = std::vector<Statement>;

struct Branch {
  int line;
  Expression condition;
  Block body;
};

struct Statement {
  enum class Type : uint8_t { kPrint, kIf, kFor, kSet, kSetBlock, kScope, kBreak, kContinue };

  Type type = Type::kPrint;
  int line = 0;
  Expression target{};  // of `for` and `set`: a variable, a tuple of targets, or a namespace's member
  Expression value{};
  // `if` runs the first that holds. `for` has one, whose condition filters the items.
  std::vector<Branch> branches{};
  Block body{};  // for `if` and `for`, the `else` part
};

}  // namespace bistable::jinja
