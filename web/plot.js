// A time series plot of one quantity over the last minute, for each node or for the room.

/** @import { RoomSummary } from "./api.js" */

/**
 * @typedef {object} PlotDefinition
 * @property {(status: RoomSummary) => (number | undefined)[]} getValues One value for each line.
 * @property {string} unit The unit of the vertical axis.
 * @property {(value: string) => string} formatCaption Describes the largest current value.
 * @property {boolean} hasNodeLines Whether the lines are the nodes, in the order of the status.
 */

const HISTORY_MS = 60_000;
const BOTTOM_MARGIN_PX = 2;
const TOP_MARGIN_PX = 18;
const GRID_COLOR = "#303846";
const LABEL_COLOR = "#9aa5b5";
const LINE_COLOR = "#6cb4ff99";
const HIGHLIGHT_COLOR = "#f0b440";

/**
 * Clears `canvas`, and returns a context whose unit is the CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
export function resetCanvas(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "13px system-ui, sans-serif";
  return context;
}

export class TimingPlot {
  /**
   * Each sample has one value for each line, undefined if none was reported.
   * @type {{timestamp: number, values: (number | undefined)[]}[]}
   */
  #samples = [];

  /**
   * @param {Element} figure
   * @param {PlotDefinition} definition
   */
  constructor(figure, definition) {
    this.definition = definition;
    this.caption = /** @type {HTMLElement} */ (figure.querySelector("span"));
    this.canvas = /** @type {HTMLCanvasElement} */ (figure.querySelector("canvas"));
  }

  /** @param {RoomSummary} status */
  addSample(status) {
    const timestamp = performance.now();
    const values = this.definition.getValues(status);
    this.#samples = this.#samples.filter((sample) => sample.timestamp > timestamp - HISTORY_MS);
    this.#samples.push({ timestamp, values });

    const reported = values.filter((value) => value !== undefined);
    this.caption.textContent =
      reported.length > 0
        ? this.definition.formatCaption(Math.max(...reported).toFixed(1))
        : "none";
  }

  /** @param {number} highlightedNodeIndex The index of the node whose line is highlighted. */
  draw(highlightedNodeIndex) {
    const highlightedIndex = this.definition.hasNodeLines ? highlightedNodeIndex : -1;
    const context = resetCanvas(this.canvas);
    const axisMax = this.#computeAxisMax();
    context.fillStyle = GRID_COLOR;
    for (const value of [0, axisMax]) {
      context.fillRect(0, this.#computeY(value / axisMax), this.canvas.clientWidth, 1);
    }
    context.fillStyle = LABEL_COLOR;
    context.fillText(`${axisMax} ${this.definition.unit}`, 0, 13);

    const lineCount = this.#samples.at(-1)?.values.length ?? 0;
    context.lineWidth = 1.5;
    context.strokeStyle = LINE_COLOR;
    for (let lineIndex = 0; lineIndex < lineCount; lineIndex++) {
      if (lineIndex !== highlightedIndex) this.#drawLine(context, lineIndex, axisMax);
    }
    context.strokeStyle = HIGHLIGHT_COLOR;
    this.#drawLine(context, highlightedIndex, axisMax);
  }

  /** Returns the largest value, rounded up to one significant digit, and at least 1. */
  #computeAxisMax() {
    const values = this.#samples.flatMap((sample) => sample.values);
    const maxValue = Math.max(1, ...values.filter((value) => value !== undefined));
    const step = 10 ** Math.floor(Math.log10(maxValue));
    return Math.ceil(maxValue / step) * step;
  }

  /** @param {number} fraction The position on the vertical axis, from 0 to 1. */
  #computeY(fraction) {
    const baseline = this.canvas.clientHeight - BOTTOM_MARGIN_PX;
    return baseline - fraction * (baseline - TOP_MARGIN_PX);
  }

  /**
   * Draws one line, with a gap wherever it has no value.
   * @param {CanvasRenderingContext2D} context
   * @param {number} lineIndex
   * @param {number} axisMax
   */
  #drawLine(context, lineIndex, axisMax) {
    const now = performance.now();
    let hasPreviousPoint = false;
    context.beginPath();
    for (const { timestamp, values } of this.#samples) {
      const value = values[lineIndex];
      if (value === undefined) {
        hasPreviousPoint = false;
        continue;
      }
      const x = this.canvas.clientWidth * (1 - (now - timestamp) / HISTORY_MS);
      const y = this.#computeY(value / axisMax);
      if (hasPreviousPoint) context.lineTo(x, y);
      else context.moveTo(x, y);
      hasPreviousPoint = true;
    }
    context.stroke();
  }
}
