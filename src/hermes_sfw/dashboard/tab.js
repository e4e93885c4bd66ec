// The Firewall tab. Text from the log is only ever a child of an element, so React escapes it.
(function () {
  "use strict";

  const { React, fetchJSON, components } = window.__HERMES_PLUGIN_SDK__;
  const { Card, CardContent } = components;
  const h = React.createElement;

  const SPANS = { 1: "24 hours", 7: "7 days", 30: "30 days" };
  const SHOWN = 8; // rows of a list, until the user asks for all
  const REFRESH = 15000; // milliseconds
  const PATIENCE = 60000; // after which the last answer no longer counts as the present state
  // The words and the tone for a problem's kind and state, and for a package that was found.
  const BADGES = {
    "blocked installed": ["Malware on disk", "alarm"],
    "flagged installed": ["Suspect on disk", "alarm"],
    "blocked locked": ["Malware in lock file", "warning"],
    "flagged locked": ["Suspect in lock file", "warning"],
    "blocked seen once": ["Malware was here", "warning"],
    "flagged seen once": ["Suspect was here", "warning"],
    "blocked stopped": ["Download stopped", "plain"],
    "flagged stopped": ["Suspect stopped", "plain"],
    "blocked gone": ["Malware, gone", "plain"],
    "flagged gone": ["Suspect, gone", "plain"],
    unprotected: ["Not protected", "alarm"],
    denied: ["Denied package", "warning"],
    removed: ["Gone from registry", "warning"],
    damaged: ["Damaged record", "warning"],
    firewall_error: ["Firewall failed", "warning"],
    killed: ["Install killed", "warning"],
    unread: ["Unreadable lock file", "warning"],
    unchecked: ["Not checked", "warning"],
  };
  const COUNTS = {
    denied: "refused by a rule",
    killed: "cut short",
    unchecked: "not checked by sfw",
    uncontained: "without a sandbox",
  };

  const number = (value) => value.toLocaleString("en");
  const some = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
  const when = (time) => String(time).replace("T", "\u00a0").slice(0, 16).replaceAll("-", "\u2011") + "\u00a0UTC";
  const withCode = (text) => text.split("`").map((part, key) => (key % 2 ? h("code", { key }, part) : part));
  const line = (text) => h("p", null, withCode(text));
  const note = (text) => h("p", { className: "sfw-note" }, text);

  // The address holds the profile, the span and the search, so that reload and Back keep them.
  // Hermes changes it without an event when another profile is selected.
  function useAddress() {
    const [query, setQuery] = React.useState(location.search);
    React.useEffect(() => {
      const follow = () => setQuery(location.search);
      const timer = setInterval(follow, 200);
      return () => clearInterval(timer);
    }, []);
    const change = (name, value) => {
      const next = new URLSearchParams(location.search);
      value ? next.set(name, value) : next.delete(name);
      if ("?" + next === location.search) return;
      history.pushState(history.state, "", "?" + next);
      dispatchEvent(new PopStateEvent("popstate", { state: history.state })); // for Hermes's router
      setQuery(location.search);
    };
    return [new URLSearchParams(query), change];
  }

  // The answer of one route, kept fresh while the page can be seen; null until the first has come.
  function useAnswer(route, parameters) {
    const path = route + "?" + new URLSearchParams(parameters);
    const [latest, setLatest] = React.useState({});
    React.useEffect(() => {
      let [isWanted, askedAt, answeredAt] = [true, 0, Date.now()];
      const keep = (answer) => isWanted && setLatest({ path, answer });
      const answered = (answer) => {
        [askedAt, answeredAt] = [0, Date.now()];
        keep(answer);
      };
      const ask = () => {
        if (document.hidden) return;
        if (Date.now() - answeredAt > PATIENCE) keep(null);
        if (askedAt && Date.now() - askedAt < PATIENCE) return;
        askedAt = Date.now();
        fetchJSON("/api/plugins/hermes-sfw/" + path).then(answered, () =>
          answered({ error: "The dashboard gives no answer. Start it again, and reload this page." })
        );
      };
      const timer = setInterval(ask, REFRESH);
      document.addEventListener("visibilitychange", ask);
      ask();
      return () => {
        isWanted = false;
        clearInterval(timer);
        document.removeEventListener("visibilitychange", ask);
      };
    }, [path]);
    return latest.path === path ? latest.answer : null;
  }

  function Section({ title, children }) {
    return h(Card, null, h(CardContent, null, h("h2", null, title), children));
  }

  // The first rows of a list, and a button for the rest, which keeps the keyboard's focus.
  function Few({ rows, draw }) {
    const [showsAll, setShowsAll] = React.useState(false);
    const label = showsAll ? "Show fewer" : `Show all ${number(rows.length)}`;
    const button = h("button", { onClick: () => setShowsAll(!showsAll), "aria-expanded": showsAll }, label);
    const list = h("ul", null, (showsAll ? rows : rows.slice(0, SHOWN)).map(draw));
    return h("div", null, list, rows.length > SHOWN && button);
  }

  function row(key, [words, tone], ...parts) {
    const badge = h("span", { className: "sfw-badge sfw-" + tone }, words);
    return h("li", { key, className: "sfw-row" }, badge, h("div", null, ...parts));
  }

  function problem(each, key) {
    const place = [each.directory, each.time && when(each.time)].filter(Boolean).join(", ");
    return row(
      key,
      BADGES[`${each.kind} ${each.state}`] || BADGES[each.kind],
      h("strong", null, each.subjects.join("; ")),
      place && note(place),
      each.steps.length > 0 && note("After: " + each.steps.join(" → ")),
      line(each.next_step)
    );
  }

  function headline(report) {
    if (!report) return ["Checking…", "plain"];
    if (report.error) return ["The state is not known", "warning"];
    const isBad = (each) => each.kind === "blocked" && each.state === "installed";
    const infected = new Set(report.attention.filter(isBad).map((each) => each.directory)).size;
    const malware = infected ? `Malware is on disk in ${some(infected, "project")}` : "";
    if (!report.protected) return [["You are not protected", malware].filter(Boolean).join(". "), "alarm"];
    if (malware) return [malware + ". Protection is on", "alarm"];
    if (report.all_well) return ["All is well", "good"];
    return [`Protection is on, with ${some(report.attention.length, "thing")} to look at`, "warning"];
  }

  function grounds({ checked, program }) {
    const scanned =
      `Scanned ${some(checked.packages, "package")} in ${some(checked.projects, "project")},` +
      ` last on ${when(checked.last_scan)}.` +
      (checked.skipped ? ` ${number(checked.skipped)} more may be private, and were left out.` : "");
    const again = ` Last recheck: ${checked.last_recheck ? when(checked.last_recheck) : "never"}.`;
    const never = checked.never_scanned.length;
    if (!checked.projects) return `No project has been scanned yet. Run \`${program} scan\` in each of yours.`;
    return scanned + again + (never ? ` ${some(never, "project")} had no \`scan\` yet.` : "");
  }

  function Status({ report, profile }) {
    const [words, tone] = headline(report);
    return h(
      "div",
      { className: "sfw-status sfw-" + tone, role: "status" },
      h("h2", null, words + (profile ? ` (profile ${profile})` : "")),
      report && line(report.error || grounds(report))
    );
  }

  function found(each, key) {
    const plain = [each.state[0].toUpperCase() + each.state.slice(1), "plain"];
    const facts = [each.directory || "the terminal's directory", each.ecosystem, each.time && when(each.time)];
    return row(
      key,
      BADGES[`${each.verdict} ${each.state}`] || plain,
      h("strong", null, [each.name, each.version].filter(Boolean).join("@")),
      note(facts.filter(Boolean).join(", ")),
      each.verdict && each.repair && line(each.repair)
    );
  }

  function Found({ text, profile }) {
    const answer = useAnswer("search", { package: text, profile });
    if (!answer) return note("Searching…");
    if (answer.error) return h("p", null, answer.error);
    const doubts = answer.doubts.map((doubt, key) => h("p", { key }, doubt));
    const where = answer.doubts.length ? "what could be read" : `the ${some(answer.projects, "known project")}`;
    const list = h(Few, { rows: answer.found, draw: found });
    return h("div", null, answer.found.length ? list : h("p", null, `${text} is not in ${where}.`), doubts);
  }

  function Search({ sent, send, profile }) {
    const [typed, setTyped] = React.useState(sent);
    React.useEffect(() => setTyped(sent), [sent]);
    const onSubmit = (event) => {
      event.preventDefault();
      send(typed.trim());
    };
    const field = h("input", {
      value: typed,
      onChange: (event) => setTyped(event.target.value),
      placeholder: "six@1.16, @scope/*",
      "aria-label": "Package",
      autoCapitalize: "off",
      spellCheck: false,
    });
    return h(
      Section,
      { title: "Where is this package?" },
      h("form", { onSubmit, role: "search" }, field, h("button", null, "Search")),
      h("div", { "aria-live": "polite" }, sent && h(Found, { key: sent, text: sent, profile }))
    );
  }

  function project(each, key) {
    const counts = [some(each.packages, "package"), some(each.runs, "run"), each.failed && `${number(each.failed)} failed`];
    const facts = counts.filter(Boolean).map((text) => text.replace(" ", "\u00a0"));
    return h("li", { key }, h("p", null, each.directory || "The terminal"), note([...facts, when(each.last)].join(", ")));
  }

  function Activity({ report, days, setDays }) {
    const button = ([value, text]) =>
      h("button", { key: value, "aria-pressed": value === days, onClick: () => setDays(value) }, text);
    const spans = h("div", { className: "sfw-spans" }, Object.entries(SPANS).map(button));
    if (!report || report.error) return h(Section, { title: "Activity" }, spans);
    const counts = Object.entries(report.counts).filter(([, count]) => count);
    return h(
      Section,
      { title: "Activity" },
      spans,
      report.projects.length ? h(Few, { rows: report.projects, draw: project }) : note("Nothing was installed."),
      counts.length > 0 && note("Commands: " + counts.map(([kind, n]) => `${number(n)} ${COUNTS[kind]}`).join(", ")),
      report.counted_since !== report.since && note(`Counted only since ${when(report.counted_since)}.`),
      report.last_hash && note("The log's last hash: " + report.last_hash)
    );
  }

  function Tab() {
    const [address, change] = useAddress();
    const profile = address.get("profile") || "";
    const days = Object.hasOwn(SPANS, address.get("days")) ? address.get("days") : "1";
    const report = useAnswer("report", { days, profile });
    const problems = report?.attention || [];
    return h(
      "div",
      { className: "sfw-tab" },
      h(Status, { report, profile }),
      problems.length > 0 && h(Section, { title: "What to do" }, h(Few, { rows: problems, draw: problem })),
      h(Search, { sent: address.get("package") || "", send: (text) => change("package", text), profile }),
      h(Activity, { report, days, setDays: (value) => change("days", value) })
    );
  }

  window.__HERMES_PLUGINS__.register("hermes-sfw", Tab);
})();
