
// Everything from a trace goes into the page as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const timeline = new Timeline(data.texts, showDetail);
let chosenFinding = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(action, ...children) {
  const made = element("button", "", ...children);
  made.addEventListener("click", (event) => {
    event.stopPropagation();
    action();
  });
  return made;
}

const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", "", part) : part));
const at = (us) => `${(us / 1000).toFixed(3)} ms`;
const lasting = (us) => (us < 1000 ? `${+us.toFixed(1)} µs` : `${+(us / 1000).toFixed(2)} ms`);

function showDetail(item) {
  const detail = byId("detail");
  if (!item) return detail.replaceChildren(element("p", "faint", "Choose a kernel to see why it started when it did, or a finding to light up its operations."));
  const { ops, calls, ranges } = timeline.device;
  const { table, index } = item;
  const text = (column, number = index) => data.texts[column[number]];
  const line = (className, words) => (words ? [element("p", className, words)] : []);
  const link = (label, target, number) => (number >= 0 ? [button(() => timeline.reveal({ table: target, index: number }), label)] : []);
  const heading = element("h2", "", timeline.labelOf(table, index));
  const timing = `${table === ranges ? "At" : `On ${timeline.device.rows[table.row[index]]} at`} ${at(table.start[index])}, for ${lasting(table.duration[index])}`;
  if (table === ranges) return detail.replaceChildren(heading, ...line("faint", timing));
  if (table === calls) {
    return detail.replaceChildren(heading, ...line("faint", timing), ...line("", text(calls.place) && `Place: ${text(calls.place)}`),
      ...link("Its operation", ops, calls.op[index]));
  }
  const call = ops.call[index];
  const launch = call < 0 ? "" : `Launched ${lasting(Math.max(ops.start[index] - calls.start[call], 0))} before it started`;
  const place = call < 0 ? "" : text(calls.place, call);
  detail.replaceChildren(heading, ...line("reason", text(ops.reason)), ...line("faint", timing), ...line("faint", text(ops.size)),
    ...line("faint", place ? `${launch}, from ${place}` : launch),
    ...line("faint", text(ops.name) === text(ops.shortName) ? "" : text(ops.name)),
    ...link("What it waited for", ops, ops.blocker[index]), ...link("Its launch", calls, call));
}

function showDevice(number) {
  const device = data.devices[number];
  byId("device").value = number;
  byId("figures").textContent = `${device.name || device.label}: ${device.figures}`;
  timeline.show(device);
  showDetail(null);
}

function chooseFinding(finding) {
  chosenFinding = finding;
  for (const each of data.findings) {
    each.element.classList.toggle("chosen", each === finding);
    each.element.firstChild.setAttribute("aria-pressed", each === finding);
  }
  if (finding && timeline.device !== data.devices[finding.device]) showDevice(finding.device);
  timeline.light(finding);
}

function showEvidence(finding, place) {
  const [, start, duration] = finding.evidence[place];
  chooseFinding(finding);
  timeline.view(start - duration, start + 2 * duration);
  if (finding.ops[place] >= 0) timeline.reveal({ table: timeline.device.ops, index: finding.ops[place] });
  byId("timeline").scrollIntoView({ block: "nearest" });
}

function findingElement(finding, place) {
  const toggle = () => {
    chooseFinding(chosenFinding === finding ? null : finding);
    byId("timeline").scrollIntoView({ block: "nearest" });
  };
  const where = data.devices.length > 1 ? `, ${data.devices[finding.device].label}` : "";
  const evidence = finding.evidence.map(([name, , duration], each) => button(() => showEvidence(finding, each), `${name}, ${lasting(duration)}`));
  finding.element = element("li", "finding",
    button(toggle, `${place + 1}. ${finding.title}`, element("span", "faint", finding.cause + where), element("span", "gain", finding.gain)),
    element("p", "", finding.summary), ...finding.fixes.map((fix) => element("p", "", ...withCode(fix))), element("p", "evidence", ...evidence));
  finding.element.addEventListener("click", () => getSelection().isCollapsed && toggle());
  return finding.element;
}

document.title = `${data.title} – abreast explain`;
byId("file").textContent = data.title;
data.findings.forEach((finding, place) => byId("findings").append(findingElement(finding, place)));
if (data.devices.length && !data.findings.length) byId("findings").append(element("li", "", data.nothingFound));
byId("verdict").append(...data.verdict.map((line) => element("p", "", ...withCode(line))));
byId("verdict").hidden = !data.verdict.length;
for (const cost of data.oneOff) byId("one-off").append(element("li", "", cost));
byId("one-off-heading").hidden = byId("one-off").hidden = !data.oneOff.length;
for (const note of data.notes) byId("notes").append(element("li", "", ...withCode(note)));
byId("notes-heading").hidden = !data.notes.length;
data.devices.forEach((device, number) => byId("device").append(new Option(device.label, number)));
byId("device").hidden = data.devices.length < 2;
byId("device").addEventListener("change", (event) => {
  chooseFinding(null);
  showDevice(Number(event.target.value));
});
byId("zoom-in").addEventListener("click", () => timeline.zoom(0.5));
byId("zoom-out").addEventListener("click", () => timeline.zoom(2));
byId("fit").addEventListener("click", () => timeline.fit());
byId("timeline").hidden = byId("detail").hidden = !data.devices.length;
if (data.devices.length) showDevice(data.findings[0]?.device ?? 0);
