// Sorting, searching and decisions for the table of flagged rows. The user's text is only ever
// read from the page or set as textContent, and never parsed as markup.
"use strict";

// Until the table is cut into pages, this keeps the browser from laying out all its rows.
document.documentElement.className = "js loading";

document.addEventListener("DOMContentLoaded", () => {
  const PAGE = 50;
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("data").textContent);
  const table = $("review").querySelector("table");
  const body = table.tBodies[0];
  const names = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  const filters = [...$("review").querySelectorAll(".filters select, .filters input")];
  const sourceFilters = filters.filter((filter) => filter.id.startsWith("source"));

  // Only the listed rows, which come first, have a line in the table.
  const lines = [...body.rows];
  const rows = data.rows.map(([line, id, check, group, ...sources], i) => {
    const values = { group };
    sources.forEach((code, j) => (values[`source${j}`] = String(code)));
    return { line, id, check, values, tr: lines[i], cells: lines[i] && [...lines[i].cells] };
  });
  const rowOf = new Map(lines.map((tr, i) => [tr, rows[i]]));
  body.replaceChildren();

  let choices = {}; // from a row's line to "keep" or "drop"
  let sorted = rows.slice(0, lines.length);
  let matches = []; // the rows that pass the filters, listed or not
  let listed = []; // those of them that have a line
  let page = 0;
  const history = [];
  const bundles = [];

  const whole = (n) => n.toLocaleString("en");
  const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

  function button(text, className, action) {
    const element = Object.assign(document.createElement("button"), { className });
    element.textContent = text;
    element.addEventListener("click", action);
    return element;
  }

  // Decisions

  function load() {
    try {
      choices = JSON.parse(localStorage.getItem(data.store)) ?? {};
    } catch {
      $("unsaved").hidden = false;
    }
  }

  function apply(changes) {
    for (const [row, choice] of changes) {
      if (choice) choices[row.line] = choice;
      else delete choices[row.line];
    }
    try {
      localStorage.setItem(data.store, JSON.stringify(choices));
    } catch {
      $("unsaved").hidden = false;
    }
    paint();
  }

  function decide(some, choice) {
    history.push(some.map((row) => [row, choices[row.line]]));
    apply(some.map((row) => [row, choice]));
  }

  const undo = () => apply(history.pop() ?? []);
  const allAre = (some, choice) => some.every((row) => choices[row.line] === choice);

  // A pair of buttons for some rows. Pressing the one that is down takes the decision back.
  function choiceButtons(some, suffix) {
    return ["Keep", "Drop"].map((word) => {
      const choice = word.toLowerCase();
      return button(word + suffix, choice, () => decide(some, allAre(some, choice) ? "" : choice));
    });
  }

  function press(buttons, some) {
    for (const one of buttons) one.setAttribute("aria-pressed", allAre(some, one.className));
  }

  function paint() {
    for (const tr of body.rows) press(rowOf.get(tr).buttons, [rowOf.get(tr)]);
    for (const { buttons, members } of bundles) press(buttons, members);
    const made = Object.values(choices);
    const kept = made.filter((choice) => choice === "keep").length;
    const open = rows.filter((row) => row.values.group && !choices[row.line]).length;
    const earlier = data.earlier.length ? `, ${whole(data.earlier.length)} from before` : "";
    $("tally").textContent =
      `${whole(kept)} kept, ${whole(made.length - kept)} dropped, ${whole(open)} open${earlier}`;
    $("undo").disabled = !history.length;
    $("download").disabled = !made.length && !data.earlier.length;
  }

  // The file

  function csvCell(text) {
    // A spreadsheet would run these as formulas.
    if (/^([\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])/.test(text)) text = `'${text}`;
    return /^[\w.-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`;
  }

  function download() {
    const made = rows.filter((row) => choices[row.line]);
    const records = data.earlier
      .filter(([line]) => !choices[line])
      .concat(made.map((row) => [row.line, row.id, choices[row.line], row.check]))
      .sort((a, b) => a[0] - b[0]);
    const text = [["line", "id", "decision", "check"], ...records]
      .map((record) => `${record.map(csvCell).join(",")}\r\n`)
      .join("");
    // Excel takes a file for UTF-8 only if it starts with this mark.
    const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : "";
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([mark, text], { type: "text/csv;charset=utf-8" }));
    link.download = "decisions.csv";
    link.click();
  }

  // The table

  function filter() {
    const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = [$("group"), ...sourceFilters].filter((select) => select.value);
    const wanted = chosen.map((select) => [select.id, select.value]);
    const state = $("state").value;
    const bySource = sourceFilters.some((select) => select.value);
    const passes = (row) =>
      wanted.every(([name, value]) => row.values[name] === value) &&
      (!state || state === (choices[row.line] ?? "none"));
    listed = sorted.filter((row) => passes(row) && words.every((word) => text(row).includes(word)));
    // A row that is not listed cannot be searched, and one that is not flagged goes by its source.
    const unlisted = rows.filter(
      (row) => !row.tr && !words.length && (row.values.group || bySource) && passes(row),
    );
    matches = listed.concat(unlisted);
    $("matches").textContent =
      count(matches.length, "row") +
      (unlisted.length ? `, ${whole(unlisted.length)} of them not listed` : "");
    for (const id of ["keep-all", "drop-all", "clear-all"]) $(id).disabled = !matches.length;
    show(0);
  }

  function text(row) {
    return (row.text ??= row.cells.map((cell) => cell.textContent.toLowerCase()).join("\n"));
  }

  function show(number) {
    page = number;
    const shown = listed.slice(page * PAGE, (page + 1) * PAGE);
    for (const row of shown) {
      if (!row.buttons) {
        row.buttons = choiceButtons([row], "");
        for (const one of row.buttons) one.tabIndex = -1;
        row.cells.forEach((cell, column) => (cell.dataset.name = names[column]));
        row.tr.insertCell(0).append(...row.buttons);
      }
      row.tr.tabIndex = row === shown[0] ? 0 : -1;
    }
    body.replaceChildren(...shown.map((row) => row.tr));
    table.parentElement.scrollTop = 0;
    $("pager").hidden = listed.length <= PAGE;
    $("page").textContent =
      `${whole(page * PAGE + 1)} to ${whole(page * PAGE + shown.length)} of ${whole(listed.length)}`;
    $("previous").disabled = page === 0;
    $("next").disabled = (page + 1) * PAGE >= listed.length;
    paint();
  }

  function turn(step) {
    show(page + step);
    body.rows[0].scrollIntoView({ block: "nearest" });
  }

  function sortBy(heading, column) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = sorted.map((row) => {
      const cell = row.cells[column];
      return { row, key: cell.dataset.order ?? cell.textContent };
    });
    const { compare } = new Intl.Collator("en", { numeric: true });
    const isNumber = (key) => key.trim() !== "" && !Number.isNaN(Number(key));
    // Numbers, then text, then gaps, whichever way each of them runs.
    const rank = (key) => (isNumber(key) ? 0 : key ? 1 : 2);
    keyed.sort(
      ({ key: a }, { key: b }) => rank(a) - rank(b) || sign * (isNumber(a) ? a - b : compare(a, b)),
    );
    sorted = keyed.map(({ row }) => row);
    filter();
  }

  function move(row, step) {
    const at = listed.indexOf(row) + step;
    if (!listed[at]) return;
    if (Math.floor(at / PAGE) !== page) show(Math.floor(at / PAGE));
    for (const tr of body.rows) tr.tabIndex = tr === listed[at].tr ? 0 : -1;
    listed[at].tr.focus();
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = rowOf.get(event.target.closest("tr"));
    const key = event.key.toLowerCase();
    const choice = { k: "keep", d: "drop", c: "" }[key];
    if (choice !== undefined) {
      decide([row], choice);
      move(row, 1);
    } else if (key === "arrowdown") move(row, 1);
    else if (key === "arrowup") move(row, -1);
    else if (key === "z") undo();
    else if (key === "/") $("search").focus();
    else return;
    event.preventDefault();
  }

  function goTo(name, value) {
    for (const one of filters) one.value = one.id === name ? value : "";
    filter();
    $("review-heading").scrollIntoView();
    body.rows[0]?.focus({ preventScroll: true });
  }

  // Wiring

  [...table.tHead.rows[0].cells].forEach((heading, column) => {
    heading.replaceChildren(button(heading.textContent, "", () => sortBy(heading, column)));
  });
  const corner = Object.assign(document.createElement("th"), { textContent: "decision" });
  table.tHead.rows[0].prepend(corner);
  table.parentElement.tabIndex = -1;

  for (const place of document.querySelectorAll("[data-filter]")) {
    const { filter: name, value } = place.dataset;
    const members = rows.filter((row) => row.values[name] === value);
    if (!members.length) continue;
    const buttons = choiceButtons(members, ` ${whole(members.length)}`);
    place.append(button("Show", "", () => goTo(name, value)), ...buttons);
    bundles.push({ buttons, members });
  }

  for (const one of filters) one.addEventListener("input", filter);
  body.addEventListener("keydown", onKey);
  const actions = {
    "keep-all": () => decide(matches, "keep"),
    "drop-all": () => decide(matches, "drop"),
    "clear-all": () => decide(matches, ""),
    previous: () => turn(-1),
    next: () => turn(1),
    start: () => goTo("", ""),
    undo,
    download,
  };
  for (const [id, action] of Object.entries(actions)) $(id).addEventListener("click", action);
  // The same report in another tab.
  window.addEventListener("storage", () => {
    load();
    paint();
  });

  load();
  filter();
  document.documentElement.className = "js";
});
