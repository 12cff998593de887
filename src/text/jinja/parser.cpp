#include "text/jinja/parser.h"

#include "core/unicode.h"
#include "text/jinja/expression_parser.h"

namespace bistable::jinja {
namespace {

class Parser {
 public:
  Parser(std::string_view code, std::string_view source) : cursor_(code, source) {}

  Block whole_template() {
    Block body = block(false);
    if (!cursor_.at(Lexeme::Type::kEnd)) cursor_.reject("unexpected " + excerpt(cursor_.peek().text));
    return body;
  }

 private:
  // Stops at the name of the tag that ends the block.
  Block block(bool in_loop) {
    return cursor_.nested([&] {
      Block body;
      while (!cursor_.at(Lexeme::Type::kEnd)) {
        Statement statement{.line = cursor_.peek().line};
        if (cursor_.at(Lexeme::Type::kText)) {
          statement.value = literal(Value::string(cursor_.take()));
        } else if (cursor_.accept(Lexeme::Type::kPrintOpen)) {
          statement.value = parse_expression(cursor_);
          cursor_.expect_close();
        } else {
          cursor_.take();
          if (cursor_.at("else") || cursor_.at("elif") || cursor_.peek().text.starts_with("end")) break;
          tag(statement, in_loop);
          cursor_.expect_close();
        }
        body.push_back(std::move(statement));
      }
      return body;
    });
  }

  Block tag_body(bool in_loop) {
    cursor_.expect_close();
    return block(in_loop);
  }

  void tag(Statement& statement, bool in_loop) {
    const std::string& name = cursor_.expect_name();
    if (name == "if") return if_tag(statement, in_loop);
    if (name == "for") return for_tag(statement, in_loop);
    if (name == "set") return set_tag(statement);
    if (name == "generation") return generation_tag(statement);
    if (name != "break" && name != "continue") cursor_.reject(fmt::format("the tag '{}' is not supported", name));
    if (!in_loop) cursor_.reject(fmt::format("'{}' is outside a loop", name));
    statement.type = name == "break" ? Statement::Type::kBreak : Statement::Type::kContinue;
  }

  void if_tag(Statement& statement, bool in_loop) {
    statement.type = Statement::Type::kIf;
    do {
      statement.branches.push_back({cursor_.peek().line, parse_unconditional(cursor_), tag_body(in_loop)});
    } while (cursor_.accept("elif"));
    if (cursor_.accept("else")) statement.body = tag_body(in_loop);
    cursor_.expect("endif");
  }

  void for_tag(Statement& statement, bool in_loop) {
    statement.type = Statement::Type::kFor;
    statement.target = parse_target(cursor_);
    cursor_.expect("in");
    statement.value = parse_unconditional(cursor_);
    Expression filter = cursor_.accept("if") ? parse_expression(cursor_) : literal(Value::boolean(true));
    if (cursor_.at("recursive")) cursor_.reject("a recursive loop is not supported");
    statement.branches.push_back({statement.line, std::move(filter), tag_body(true)});
    if (cursor_.accept("else")) statement.body = tag_body(in_loop);
    cursor_.expect("endfor");
  }

  void set_tag(Statement& statement) {
    statement.target = parse_target(cursor_);
    if (cursor_.accept("=")) {
      statement.type = Statement::Type::kSet;
      statement.value = parse_expression(cursor_);
      return;
    }
    if (cursor_.at("|")) cursor_.reject("a filter on a set block is not supported");
    statement.type = Statement::Type::kSetBlock;
    statement.body = tag_body(false);
    cursor_.expect("endset");
  }

  // transformers marks the assistant's text with this tag, which adds nothing to the output.
  void generation_tag(Statement& statement) {
    statement.type = Statement::Type::kScope;
    statement.body = tag_body(false);
    cursor_.expect("endgeneration");
  }

  Cursor cursor_;
};

}  // namespace

Block parse(std::string_view code, std::string_view source) { return Parser(code, source).whole_template(); }

}  // namespace bistable::jinja
