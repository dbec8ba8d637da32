// For a runbook or an incident's record: the theme that was chosen on the main page, and times where the reader is.

import "./theme.js";

const LOCAL = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

for (const element of document.querySelectorAll("time")) {
  const date = new Date(element.dateTime);
  if (date.getTimezoneOffset() === 0) continue;
  const local = document.createElement("small");
  local.textContent = LOCAL.format(date);
  element.append(local);
}
