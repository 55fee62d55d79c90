// A slider for a setting of the room. It follows the room, except while the user is changing it.

import { getElement, setText } from "./dom.js";

/** A drag is not a scroll once it has moved sideways by this many pixels. */
const MIN_DRAG_PIXELS = 20;

/**
 * @typedef {object} SliderOptions
 * @property {(value: number) => string} formatValue
 * @property {(value: number) => Promise<void>} sendValue
 * @property {boolean} isLive Whether the room also follows while the slider is dragged.
 */

export class RoomSlider {
  #slider;
  #options;
  /** The slider's range is extended if the room's value exceeds this. */
  #defaultMax;
  /** @type {number | null} */
  #roomValue = null;
  /**
   * A touch becomes "scrolling" when the browser takes it over, which is after it moved the slider.
   * @type {"none" | "dragging" | "scrolling"}
   */
  #gesture = "none";
  #dragStartX = 0;
  #hasDraggedSideways = false;
  /** @type {number | null} */
  #unsentValue = null;
  #isSending = false;

  /**
   * @param {string} id The id of the slider. That of its output has the suffix `_value`.
   * @param {SliderOptions} options
   */
  constructor(id, options) {
    const slider = getElement(id, HTMLInputElement);
    this.#slider = slider;
    this.#options = options;
    this.#defaultMax = Number(slider.max);
    this.#trackGestures();
    slider.oninput = () => {
      if (this.#gesture === "scrolling") {
        this.#render();
        return;
      }
      setText(`${id}_value`, options.formatValue(slider.valueAsNumber));
      if (options.isLive && this.#hasDraggedSideways) this.#sendSliderValue();
    };
    slider.onchange = () => {
      if (this.#gesture === "scrolling") this.#render();
      else this.#sendSliderValue();
    };
  }

  /** @param {number | null} value It is null while the room's value is unknown. */
  setRoomValue(value) {
    this.#roomValue = value;
    this.#render();
  }

  #trackGestures() {
    const slider = this.#slider;
    slider.onpointerdown = (event) => {
      this.#gesture = "dragging";
      this.#dragStartX = event.clientX;
      this.#hasDraggedSideways = false;
    };
    slider.onpointermove = (event) => {
      this.#hasDraggedSideways ||= Math.abs(event.clientX - this.#dragStartX) >= MIN_DRAG_PIXELS;
    };
    slider.onpointercancel = () => {
      this.#gesture = "scrolling";
      this.#render();
    };
    slider.onkeydown = () => {
      this.#gesture = "none";
    };
    // A drag that returns to its start has no change event, and may end outside the slider.
    addEventListener("pointerup", () => {
      if (this.#gesture === "dragging") this.#gesture = "none";
    });
    // A scroll ends after the change event that follows its last touch event.
    for (const type of ["touchend", "touchcancel"]) {
      slider.addEventListener(type, () =>
        setTimeout(() => {
          this.#gesture = "none";
        }),
      );
    }
  }

  /** Sends one request at a time, so that the last value applies. */
  async #sendSliderValue() {
    this.#unsentValue = this.#slider.valueAsNumber;
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#unsentValue !== null) {
      const value = this.#unsentValue;
      this.#unsentValue = null;
      await this.#options.sendValue(value);
    }
    this.#isSending = false;
    this.#render();
  }

  #render() {
    if (this.#gesture === "dragging" || this.#isSending) return;
    const value = this.#roomValue;
    setText(`${this.#slider.id}_value`, value === null ? "" : this.#options.formatValue(value));
    if (value === null) return;
    this.#slider.max = String(Math.max(this.#defaultMax, Math.ceil(value)));
    this.#slider.valueAsNumber = value;
  }
}
