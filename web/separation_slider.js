// The eye separation slider, and its reset button.

import { getElement } from "./dom.js";
import { RoomSlider } from "./room_slider.js";

/** @import { RoomSummary } from "./api.js" */

export class SeparationSlider {
  #slider;
  #resetButton = getElement("separation_reset", HTMLButtonElement);
  /** @type {number | null} */
  #configuredMillimetres = null;

  /** @param {(millimetres: number) => Promise<void>} sendValue */
  constructor(sendValue) {
    this.#slider = new RoomSlider("separation", {
      formatValue: (millimetres) => `${Math.round(millimetres)} mm`,
      sendValue,
      isLive: false,
    });
    this.#resetButton.onclick = () => {
      if (this.#configuredMillimetres !== null) sendValue(this.#configuredMillimetres);
    };
  }

  /** @param {RoomSummary | null} status */
  renderStatus(status) {
    const millimetres = status?.eye_separation_mm ?? null;
    this.#configuredMillimetres = status?.configured_eye_separation_mm ?? null;
    this.#resetButton.disabled = millimetres === this.#configuredMillimetres;
    this.#slider.setRoomValue(millimetres);
  }
}
