// The controls of the sun: its direction and, if it has a location, the date and the time of day.

import { getElement } from "./dom.js";
import { RoomSlider } from "./room_slider.js";

/** @import { RoomSummary } from "./api.js" */

/** @typedef {{date: string, minuteOfDay: number, offset: string}} LocalTime */

const TIME_PATTERN = /^(.+)T(\d\d):(\d\d):[\d.]+(.+)$/;

/**
 * Splits an RFC 3339 time. It stays in the site's time zone, whichever the browser has.
 * @param {string} text
 * @returns {LocalTime | null}
 */
function parseLocalTime(text) {
  const match = TIME_PATTERN.exec(text);
  if (!match) return null;
  const [, date, hours, minutes, offset] = match;
  return { date, minuteOfDay: 60 * Number(hours) + Number(minutes), offset };
}

/** @param {number} minuteOfDay */
function formatTimeOfDay(minuteOfDay) {
  const fields = [Math.floor(minuteOfDay / 60), minuteOfDay % 60];
  return fields.map((field) => String(field).padStart(2, "0")).join(":");
}

export class SunPanel {
  #updateSettings;
  #azimuthSlider;
  #elevationSlider;
  #timeSlider;
  #dateInput = getElement("sun_date", HTMLInputElement);
  /** @type {LocalTime | null} */
  #localTime = null;
  /** Changes of the date and of the time are sent in order. */
  #lastTimeRequest = Promise.resolve();

  /** @param {(settings: object) => Promise<void>} updateSettings */
  constructor(updateSettings) {
    this.#updateSettings = updateSettings;
    /** @param {"azimuth" | "elevation"} key */
    const createAngleSlider = (key) =>
      new RoomSlider(`sun_${key}`, {
        formatValue: (degrees) => `${Math.round(degrees)}°`,
        sendValue: (degrees) => updateSettings({ sun: { [key]: degrees } }),
        isLive: true,
      });
    this.#azimuthSlider = createAngleSlider("azimuth");
    this.#elevationSlider = createAngleSlider("elevation");
    this.#timeSlider = new RoomSlider("sun_time", {
      formatValue: formatTimeOfDay,
      sendValue: (minuteOfDay) => this.#queueTime({ minuteOfDay }),
      isLive: true,
    });
    this.#dateInput.onchange = () => {
      if (this.#dateInput.validity.valid) this.#queueTime({ date: this.#dateInput.value });
    };
    getElement("sun_reset", HTMLButtonElement).onclick = () => updateSettings({ reset_sun: true });
  }

  /** @param {RoomSummary | null} status */
  renderStatus(status) {
    const sun = status?.sun ?? null;
    this.#localTime = parseLocalTime(sun?.time ?? "");
    this.#azimuthSlider.setRoomValue(sun?.azimuth ?? null);
    this.#elevationSlider.setRoomValue(sun?.elevation ?? null);
    this.#timeSlider.setRoomValue(this.#localTime?.minuteOfDay ?? null);
    // The row stays while the status is unknown, so that a failover moves no control.
    if (sun) getElement("sun_time_row", HTMLElement).hidden = !this.#localTime;
    if (this.#localTime && document.activeElement !== this.#dateInput) {
      this.#dateInput.value = this.#localTime.date;
    }
  }

  /** @param {Partial<LocalTime>} changes */
  #queueTime(changes) {
    this.#lastTimeRequest = this.#lastTimeRequest.then(() => this.#sendTime(changes));
    return this.#lastTimeRequest;
  }

  /** @param {Partial<LocalTime>} changes */
  async #sendTime(changes) {
    if (!this.#localTime) return;
    const { date, minuteOfDay, offset } = { ...this.#localTime, ...changes };
    const time = `${date}T${formatTimeOfDay(minuteOfDay)}:00${offset}`;
    await this.#updateSettings({ sun: { time } });
  }
}
