#include "core/utf16.h"

#include <iconv.h>

#include <memory>

#include "core/error.h"

namespace bistable {

std::string from_any_utf16(std::string bytes, std::string_view source) {
  if (!has_utf16_mark(bytes)) return bytes;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"), iconv_close);
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0)
    fail("{}, byte {}: this is not whole UTF-16 text; save the file as UTF-8", source, bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace bistable
