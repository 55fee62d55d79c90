// The client for the console's HTTP API, which docs/operation.md specifies.

/**
 * @typedef {[number, number]} Vec2
 * @typedef {[number, number, number]} Vec3
 * @typedef {[number, number, number, number]} Quaternion
 * @typedef {{p50: number, p99: number} | null} Percentiles
 * @typedef {{name: string, bottom: Vec3[], top: Vec3[], tile: [origin: Vec2, size: Vec2]}} Wall
 * @typedef {{name: string | null, walls: Wall[], patterns: string[],
 *   max_upload_bytes: number}} Room
 * @typedef {{wall: number, area: [min: Vec2, max: Vec2], image: string}} Thumbnail
 * @typedef {{position: Vec3, rotation: Quaternion}} Pose
 * @typedef {{name: string, state: string, detail: string | null, rate: number | null,
 *   draw_ms: Percentiles, frame_ms: Percentiles, wait_ms: Percentiles,
 *   pose_age_ms: Percentiles, latency_ms: Percentiles,
 *   missed_per_100_frames: number | null}} NodeSummary
 * @typedef {{azimuth: number, elevation: number, time: string | null}} Sun
 * @typedef {{leader: string | null, rate: number | null, scene: string | null,
 *   scene_name: string | null, scene_warnings: string[], sun: Sun | null,
 *   pattern: string | null, swap_eyes: boolean, frozen: boolean, dark: boolean,
 *   eye_separation_mm: number | null, tracking: string | null, head: Pose | null,
 *   configured_eye_separation_mm: number | null, viewpoint_name: string | null,
 *   tool: string | null, viewpoints: string[], commands: string[], nodes: NodeSummary[],
 *   scanout_skew_ms: Percentiles, warnings: string[]}} RoomSummary
 */

const GET_TIMEOUT_MS = 4000;
/** A node does not execute a POST request that reaches it later than this after it was sent. */
const POST_DEADLINE_MS = 4000;
const SETTINGS_TIMEOUT_MS = 15000;

/** The serving machine's clock minus `performance.now()`, in ms, once a response has stated it. */
let clockOffsetMs = Number.NaN;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number | null} status The HTTP status, or null if there was no response.
   * @param {string[]} models The models to select from, if an upload contains several.
   */
  constructor(message, status, models = []) {
    super(message);
    this.status = status;
    this.models = models;
  }
}

/** Moves the token from the URL fragment to local storage, out of the address bar and history. */
function storeTokenFromUrl() {
  if (location.hash) {
    localStorage.setItem("token", location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
  }
}
storeTokenFromUrl();
addEventListener("hashchange", storeTokenFromUrl);

/**
 * Returns the JSON response. Throws an `ApiError` if the request fails.
 * @param {string} path The path below `api/`.
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function sendRequest(path, options) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${encodeURIComponent(localStorage.getItem("token") ?? "")}`);
  if (options.method === "POST" && !Number.isNaN(clockOffsetMs)) {
    const deadlineMs = performance.now() + clockOffsetMs + POST_DEADLINE_MS;
    headers.set("Cave-Deadline", deadlineMs.toFixed(0));
  }
  const throwConnectionError = () => {
    throw new ApiError("No node responds at this address.", null);
  };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(throwConnectionError);
  const serverTimeMs = response.headers.get("Cave-Time");
  if (serverTimeMs) clockOffsetMs = Number(serverTimeMs) - performance.now();
  const body = await response.json().catch(throwConnectionError);
  if (!response.ok) throw new ApiError(body.error, response.status, body.models);
  return body;
}

/** @param {string} path */
export function getJson(path) {
  return sendRequest(path, { signal: AbortSignal.timeout(GET_TIMEOUT_MS) });
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
function postJson(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** @param {object} settings */
export function postSettings(settings) {
  return postJson("settings", settings, AbortSignal.timeout(SETTINGS_TIMEOUT_MS));
}

/** @param {string | null} name A listed model, or null for the configured scene. */
export function selectScene(name) {
  return postJson("scenes", { name });
}

/**
 * @param {File[]} files
 * @param {string} [model] The model to show, if `files` contain several.
 */
export function uploadScene(files, model) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  const query = model ? `?${new URLSearchParams({ model })}` : "";
  return sendRequest(`upload${query}`, { method: "POST", body });
}
