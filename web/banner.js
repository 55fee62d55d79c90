// The error banner, which shows the failure of the status poll or of the last user action.

import { ApiError } from "./api.js";
import { getElement } from "./dom.js";

/** @import { RoomSummary } from "./api.js" */

/** How long the error of a request that was lost or delayed stays over a running room. */
const TRANSIENT_ERROR_DURATION_MS = 5000;
const REQUEST_TIMEOUT_STATUS = 408;

const banner = getElement("error", HTMLElement);
let pollMessage = "";
let actionMessage = "";
let actionMessageExpiryMs = Infinity;
let wasRoomRunning = true;

function renderBanner() {
  banner.textContent = pollMessage || actionMessage;
  banner.hidden = !banner.textContent;
}

/**
 * Shows the error of a status poll. A room that runs again clears the errors from its outage.
 * @param {RoomSummary | Error} result
 */
export function reportPollResult(result) {
  const isRoomRunning = !(result instanceof Error) && result.leader !== null;
  if (isRoomRunning && (!wasRoomRunning || performance.now() > actionMessageExpiryMs)) {
    actionMessage = "";
  }
  wasRoomRunning = isRoomRunning;
  pollMessage = result instanceof Error ? result.message : "";
  renderBanner();
}

/**
 * Runs a user's action, then shows its error or clears the previous one.
 * @param {() => Promise<unknown>} action
 */
export async function runAction(action) {
  try {
    await action();
    actionMessage = "";
  } catch (error) {
    const isTransient =
      error instanceof ApiError && [null, REQUEST_TIMEOUT_STATUS].includes(error.status);
    actionMessage = /** @type {Error} */ (error).message;
    actionMessageExpiryMs = isTransient
      ? performance.now() + TRANSIENT_ERROR_DURATION_MS
      : Infinity;
  }
  renderBanner();
}

banner.onclick = () => {
  actionMessage = "";
  renderBanner();
};
