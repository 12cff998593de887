#include "report/page.h"

#include "core/assets.h"

namespace bistable {

std::string page(std::string_view title, const Html& body) {
  const Html style{std::string(asset("assets/report.css"))};
  return html(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}</body>
</html>
)",
              title, style, body)
      .markup;
}

Html section(std::string_view heading, const Html& body) {
  return html("<section>\n<h2>{}</h2>\n{}</section>\n", heading, body);
}

}  // namespace bistable
