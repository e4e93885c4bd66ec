// The Firewall tab. Text from the log is only ever a child of an element, so React escapes it.
(function () {
  "use strict";

  const { React, fetchJSON, components } = window.__HERMES_PLUGIN_SDK__;
  const { Card, CardHeader, CardTitle, CardContent, Input } = components;
  const h = React.createElement;

  const SPANS = { 1: "24 hours", 7: "7 days", 30: "30 days" };
  const URGENT = ["blocked", "flagged", "firewall_error"];
  const SHOWN = 8; // rows of a list, until the user asks for all
  const HOUR = 3600 * 1000;

  const number = (value) => value.toLocaleString("en");
  const when = (time) => String(time).replace("T", " ").slice(0, 16);
  const note = (text, kind) => h("p", { className: "sfw-note " + (kind || "") }, text);
  const withCode = (text) => text.split("`").map((part, key) => (key % 2 ? h("code", { key }, part) : part));

  // The answer of one route, or null while it is on its way.
  function useAnswer(path) {
    const [latest, setLatest] = React.useState({});
    React.useEffect(() => {
      let isWanted = true;
      const keep = (answer) => isWanted && setLatest({ path, answer });
      fetchJSON("/api/plugins/hermes-sfw/" + path).then(keep, (error) =>
        keep({ error: "The dashboard gave no answer. Restart it. (" + error + ")" })
      );
      return () => (isWanted = false);
    }, [path]);
    return latest.path === path ? latest.answer : null;
  }

  function Section({ title, children }) {
    const header = h(CardHeader, null, h(CardTitle, null, title));
    return h(Card, null, header, h(CardContent, null, children));
  }

  // The first rows of a list, and a button for the rest.
  function Few({ rows, draw }) {
    const [showsAll, setShowsAll] = React.useState(false);
    const more = h("button", { onClick: () => setShowsAll(true) }, `Show all ${number(rows.length)}`);
    const isCut = !showsAll && rows.length > SHOWN;
    return h("div", null, draw(isCut ? rows.slice(0, SHOWN) : rows), isCut && more);
  }

  function table(headings, rows) {
    const line = (tag) => (cells, key) =>
      h("tr", { key }, cells.map((cell, index) => h(tag, { key: index }, cell)));
    const head = h("thead", null, line("th")(headings));
    return h("table", null, head, h("tbody", null, rows.map(line("td"))));
  }

  function concern(entry, key) {
    const kind = "sfw-kind " + (URGENT.includes(entry.kind) ? "sfw-bad" : "sfw-warning");
    const times = entry.count > 1 ? `, ${number(entry.count)} times` : "";
    return h(
      "div",
      { key, className: "sfw-concern" },
      h("span", { className: kind }, entry.kind.replace("_", " ")),
      h(
        "div",
        null,
        h("div", null, entry.subjects.join("; ")),
        note((entry.directory || "no project") + (entry.time ? `, ${when(entry.time)} UTC` : "") + times),
        entry.steps.length > 0 && note("After: " + entry.steps.join(" → ")),
        note(withCode(entry.next_step), "sfw-next")
      )
    );
  }

  // One bar for each hour of a day, or for each day of a longer span.
  function Bars({ report, days }) {
    const [step, length] = days === 1 ? [HOUR, 13] : [24 * HOUR, 10];
    const counts = new Map();
    for (let time = Date.parse(report.since); time <= Date.now() + 60000; time += step) {
      counts.set(new Date(time).toISOString().slice(0, length), 0);
    }
    for (const { hour, packages } of report.installs) {
      const key = hour.slice(0, length);
      counts.set(key, (counts.get(key) || 0) + packages);
    }
    const most = Math.max(...counts.values());
    if (!most) return note("Nothing was installed.");
    const name = (key) => (days === 1 ? when(key) + ":00" : key);
    const bars = [...counts].map(([key, count]) => {
      const style = { height: (100 * count) / most + "%" };
      return h("div", { key, style, title: `${name(key)}: ${number(count)} packages` });
    });
    const keys = [...counts.keys()];
    const scale = `at most ${number(most)} packages ${days === 1 ? "an hour" : "a day"}`;
    const axis = [name(keys[0]), scale, name(keys[keys.length - 1]) + " UTC"];
    return h(
      "div",
      null,
      h("div", { className: "sfw-bars", role: "img", "aria-label": scale }, bars),
      h("div", { className: "sfw-axis sfw-note" }, axis.map((text) => h("span", { key: text }, text)))
    );
  }

  function projects(rows) {
    const cells = (each) => [
      each.directory,
      ...[each.packages, each.runs, each.failed].map(number),
      when(each.last),
    ];
    return table(["Project", "Packages", "Runs", "Failed", "Last (UTC)"], rows.map(cells));
  }

  function Found({ text }) {
    const answer = useAnswer("search?package=" + encodeURIComponent(text));
    if (!answer) return note("Searching…");
    if (answer.error) return note(answer.error, "sfw-bad");
    if (!answer.found.length) return note(`The log has no package called ${text}.`);
    const cells = (each) => [each.name, each.version, each.status, each.directory, when(each.time)];
    const draw = (rows) => table(["Package", "Version", "Status", "Project", "When (UTC)"], rows.map(cells));
    return h("div", null, h(Few, { rows: answer.found, draw }), answer.has_more && note("Older ones: hermes sfw log --package"));
  }

  function Search() {
    const [typed, setTyped] = React.useState("");
    const [sent, setSent] = React.useState("");
    const onSubmit = (event) => {
      event.preventDefault();
      setSent(typed.trim());
    };
    const field = h(Input, {
      value: typed,
      onChange: (event) => setTyped(event.target.value),
      placeholder: "left-pad, @scope/*, six@1.16",
      "aria-label": "Package",
    });
    const form = h("form", { onSubmit }, field, h("button", null, "Search"));
    return h(Section, { title: "Find a package" }, form, sent && h(Found, { key: sent, text: sent }));
  }

  function Report({ days, children }) {
    const report = useAnswer("report?days=" + days);
    if (!report) return note("Reading the log…");
    if (report.error) return note(report.error, "sfw-bad");
    const allWell = note(`All is well: nothing in the last ${SPANS[days]} needs your attention.`, "sfw-good");
    const concerns = h(Few, { rows: report.attention, draw: (rows) => rows.map(concern) });
    const known = h(Few, { rows: report.projects, draw: projects });
    return h(
      React.Fragment,
      null,
      h(Section, { title: "Needs attention" }, report.all_well ? allWell : concerns),
      h(Section, { title: "Installs over time" }, h(Bars, { report, days })),
      h(Section, { title: "Projects" }, report.projects.length ? known : note("None yet.")),
      children,
      report.last_hash && note("The log's last hash: " + report.last_hash)
    );
  }

  function Tab() {
    const [days, setDays] = React.useState(1);
    const button = ([value, text]) =>
      h("button", { key: value, "aria-pressed": +value === days, onClick: () => setDays(+value) }, text);
    const spans = h("div", { className: "sfw-spans" }, Object.entries(SPANS).map(button));
    return h("div", { className: "sfw-tab" }, spans, h(Report, { days }, h(Search)));
  }

  window.__HERMES_PLUGINS__.register("hermes-sfw", Tab);
})();
