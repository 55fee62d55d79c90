// The console page: polls the room's status and handles the controls.

import { getJson, postSettings } from "./api.js";
import { reportPollResult, runAction } from "./banner.js";
import { createTextElement, getElement, setListItems, setText, updateList } from "./dom.js";
import { TimingPlot } from "./plot.js";
import { PLOT_DEFINITIONS } from "./plot_definitions.js";
import { RoomView } from "./room.js";
import { ScenePanel } from "./scene_panel.js";
import { SeparationSlider } from "./separation_slider.js";
import { SunPanel } from "./sun_panel.js";

/** @import { NodeSummary, Room, RoomSummary } from "./api.js" */

const BOOLEAN_SETTINGS = /** @type {const} */ (["dark", "frozen", "swap_eyes"]);
const VIEW_MODES = /** @type {const} */ (["unfolded", "3d"]);
const TRANSIENT_NODE_STATES = ["loading", "joining", "waiting", "probation", "left out"];

const ROOM_POLL_INTERVAL_MS = 5000;
const STATUS_POLL_INTERVAL_MS = 500;
const THUMBNAIL_POLL_INTERVAL_MS = 1000;

const scenePanel = new ScenePanel(refreshStatus);
const separationSlider = new SeparationSlider((millimetres) =>
  updateSettings({ eye_separation_mm: millimetres }),
);
const sunPanel = new SunPanel(updateSettings);
const roomView = new RoomView(getElement("room", HTMLCanvasElement));
const plots = PLOT_DEFINITIONS.map(
  (definition, index) =>
    new TimingPlot(getElement("plots", HTMLElement).children[index], definition),
);

/** Status requests are numbered, so that a late response does not replace a newer one. */
let sentRequestCount = 0;
let renderedRequestNumber = 0;

/** @param {object} settings */
async function updateSettings(settings) {
  await runAction(() => postSettings(settings));
  await refreshStatus();
}

/**
 * Returns the name at `index`, or `index` if the name is ambiguous. An index alone could select
 * another entry after a scene change.
 * @param {string[]} names
 * @param {number} index
 */
function getReference(names, index) {
  const matches = names.filter((name) => name.toLowerCase() === names[index].toLowerCase());
  return matches.length === 1 ? names[index] : index;
}

/**
 * @param {string} id The id of the buttons' container.
 * @param {string | null | undefined} pressedName
 */
function setPressedButton(id, pressedName) {
  for (const button of getElement(id, HTMLElement).children) {
    button.ariaPressed = String(button.textContent === pressedName);
  }
}

/**
 * @param {string} id The id of the buttons' container.
 * @param {string[]} names The buttons' labels.
 * @param {"pattern" | "viewpoint" | "command"} setting The setting that a click sends.
 */
function updateButtonGroup(id, names, setting) {
  updateList(getElement(id, HTMLElement), names, () =>
    names.map((name, index) => {
      const button = createTextElement("button", name);
      button.onclick = () => updateSettings({ [setting]: getReference(names, index) });
      return button;
    }),
  );
}

/** @param {string} state */
function getStateClass(state) {
  if (state === "locked") return "ok";
  return TRANSIENT_NODE_STATES.includes(state) ? "warning" : "error";
}

/**
 * @param {NodeSummary} node
 * @param {string | null} leaderName
 */
function createNodeCard({ name, state, detail, rate }, leaderName) {
  const stateText = name === leaderName ? `${state}, leader` : state;
  const rateText = rate ? `${rate.toFixed(1)} frames/s` : "";
  const card = createTextElement("li", name);
  card.className = getStateClass(state);
  card.append(
    createTextElement("small", stateText),
    createTextElement("small", detail ?? rateText),
  );
  return card;
}

/** @param {RoomSummary} status */
function renderNodes({ nodes, leader, scene_name, tracking, warnings }) {
  const lockedCount = nodes.filter((node) => node.state === "locked").length;
  const summary = `${lockedCount} of ${nodes.length} in lock · ${scene_name ?? "no scene yet"}`;
  setText("summary", leader ? summary : "No leader");
  setText("tracking", tracking ? `tracking ${tracking}` : "");
  getElement("tracking", HTMLElement).className = tracking ?? "";
  const cards = nodes.map((node) => createNodeCard(node, leader));
  getElement("nodes", HTMLElement).replaceChildren(...cards);
  // The notes about settings are omitted, since the buttons show those.
  setListItems("notes", warnings);
}

/** @param {RoomSummary | null} status It is null while the room's settings are unknown. */
function renderSettings(status) {
  for (const name of BOOLEAN_SETTINGS) {
    getElement(name, HTMLElement).ariaPressed = status && String(status[name]);
  }
  // The buttons stay while the status is unknown, so that a failover moves no control.
  if (status) {
    updateButtonGroup("viewpoints", status.viewpoints, "viewpoint");
    updateButtonGroup("commands", status.commands, "command");
  }
  setPressedButton("patterns", status?.pattern);
  setPressedButton("viewpoints", status?.viewpoint_name);
  setPressedButton("commands", status?.tool);
  separationSlider.renderStatus(status);
  sunPanel.renderStatus(status);
  scenePanel.renderStatus(status);
}

/** Removes everything that the page can no longer confirm. */
function renderStaleStatus() {
  document.body.classList.add("stale");
  setText("summary", "No connection: the status is stale");
  for (const id of ["tracking", "slowest"]) setText(id, "");
  setListItems("notes", []);
  for (const card of getElement("nodes", HTMLElement).children) {
    card.className = "unknown";
    card.children[0].textContent = "unknown";
    card.children[1].textContent = "";
  }
  renderSettings(null);
  for (const plot of plots) plot.caption.textContent = "";
  roomView.head = null;
  roomView.setThumbnails([]);
}

/** @param {RoomSummary} status */
function renderTimings(status) {
  const { nodes } = status;
  const drawTimes = nodes.map((node) => node.draw_ms?.p99 ?? -Infinity);
  const slowestIndex = drawTimes.indexOf(Math.max(...drawTimes));
  const slowest = nodes[slowestIndex];
  const caption = slowest?.draw_ms
    ? `The slowest node, in yellow, is ${slowest.name}: its p99 draw time is ${slowest.draw_ms.p99.toFixed(1)} ms.`
    : "";
  setText("slowest", caption);
  for (const plot of plots) {
    plot.addSample(status);
    plot.draw(slowestIndex);
  }
}

/** @param {RoomSummary} status */
function renderStatus(status) {
  document.body.classList.remove("stale");
  renderNodes(status);
  renderSettings(status.leader ? status : null);
  renderTimings(status);
  roomView.head = status.head;
  roomView.draw();
}

async function refreshStatus() {
  const requestNumber = ++sentRequestCount;
  /** @type {RoomSummary | Error} */
  const result = await getJson("status").catch((error) => error);
  if (requestNumber < renderedRequestNumber) return;
  renderedRequestNumber = requestNumber;
  reportPollResult(result);
  if (result instanceof Error) renderStaleStatus();
  else renderStatus(result);
}

async function refreshRoom() {
  /** @type {[Room, string[]]} */
  const [room, sceneNames] = await Promise.all([getJson("room"), getJson("scenes")]);
  document.title = room.name ?? "cave";
  setText("name", document.title);
  roomView.walls = room.walls;
  updateButtonGroup("patterns", room.patterns, "pattern");
  scenePanel.setSceneNames(sceneNames);
  scenePanel.maxUploadBytes = room.max_upload_bytes;
}

async function refreshThumbnails() {
  await roomView.setThumbnails(await getJson("thumbnails").catch(() => []));
}

/**
 * Runs `task` repeatedly while the page is visible. Runs never overlap, even on a slow network.
 * @param {number} intervalMs The delay from the end of one run to the start of the next.
 * @param {() => Promise<unknown>} task
 */
async function startPolling(intervalMs, task) {
  while (true) {
    let delayMs = intervalMs;
    try {
      if (!document.hidden) await task();
    } catch {
      // The status poll reports the failure.
      delayMs = STATUS_POLL_INTERVAL_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, delayMs));
  }
}

/** @param {(typeof VIEW_MODES)[number]} selectedMode */
function setViewMode(selectedMode) {
  for (const mode of VIEW_MODES) {
    getElement(`view_${mode}`, HTMLElement).ariaPressed = String(mode === selectedMode);
  }
  roomView.mode = selectedMode;
  roomView.draw();
}

for (const name of BOOLEAN_SETTINGS) {
  const button = getElement(name, HTMLElement);
  button.onclick = () => updateSettings({ [name]: button.ariaPressed !== "true" });
}
for (const mode of VIEW_MODES) {
  getElement(`view_${mode}`, HTMLElement).onclick = () => setViewMode(mode);
}
// A hidden page does not poll, so its status is stale when it reappears.
document.onvisibilitychange = () => (document.hidden ? renderStaleStatus() : refreshStatus());

startPolling(ROOM_POLL_INTERVAL_MS, refreshRoom);
startPolling(STATUS_POLL_INTERVAL_MS, refreshStatus);
startPolling(THUMBNAIL_POLL_INTERVAL_MS, refreshThumbnails);
