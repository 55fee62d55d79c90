// Draws the walls with their thumbnails, and the head, either unfolded or in 3D. The 3D view uses
// an orthographic projection, so that each planar strip of a wall needs one affine transform.
//
// View space has X right, Y down and Z towards the viewer. Canvas space is in CSS pixels.

import { resetCanvas } from "./plot.js";

/** @import { Pose, Thumbnail, Vec2, Vec3, Wall } from "./api.js" */

/**
 * A planar vertical strip of a wall. `startU` and `endU` are fractions of the wall's width, and the
 * corners are in view space.
 * @typedef {{wallIndex: number, startU: number, endU: number,
 *   lowerLeft: Vec3, lowerRight: Vec3, upperLeft: Vec3}} Strip
 * @typedef {(point: Vec3) => Vec2} CanvasFromView
 */

const MARGIN_PX = 8;
const HEAD_RADIUS_PX = 6;
/** The downward pitch of the 3D view, in radians. */
const PITCH = 0.45;
const INITIAL_YAW = 0.35;
const DRAG_PIXELS_PER_RADIAN = 150;
/** The length of the line that shows the head's forward direction, in metres. */
const HEAD_DIRECTION_LENGTH = 0.5;
/** Strips are widened by this factor, to hide the antialiasing gap between adjacent strips. */
const STRIP_OVERLAP = 1.1;
/** Back faces are translucent, so that they do not occlude the other walls. */
const BACK_FACE_ALPHA = 0.25;

/** @type {(a: Vec3, b: Vec3) => Vec3} */
const subtract = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
/** @type {(a: Vec3, b: Vec3) => number} */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/**
 * Returns the parameter of `point`'s projection onto the line from `start` (0) to `end` (1).
 * @param {Vec3} point
 * @param {Vec3} start
 * @param {Vec3} end
 */
function projectOntoLine(point, start, end) {
  const direction = subtract(end, start);
  return dot(subtract(point, start), direction) / dot(direction, direction);
}

/**
 * Returns the point at `distance` along the forward (-Z) axis of `pose`.
 * @param {Pose} pose
 * @param {number} distance
 */
function computePointAhead({ position, rotation }, distance) {
  const [x, y, z, w] = rotation;
  const zAxis = [2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)];
  return subtract(position, [zAxis[0] * distance, zAxis[1] * distance, zAxis[2] * distance]);
}

/** @param {Strip} strip */
function getCorners({ lowerLeft, lowerRight, upperLeft }) {
  const upperRight = subtract(lowerRight, subtract(lowerLeft, upperLeft));
  return [lowerLeft, lowerRight, upperLeft, upperRight];
}

/** @param {Strip} strip */
function getCenterDepth({ lowerRight, upperLeft }) {
  return (lowerRight[2] + upperLeft[2]) / 2;
}

/**
 * Returns the uniform scale and translation that centre `points` in `canvas`.
 * @param {Vec3[]} points
 * @param {HTMLCanvasElement} canvas
 * @returns {CanvasFromView}
 */
function fitToCanvas(points, { clientWidth, clientHeight }) {
  const xValues = points.map(([x]) => x);
  const yValues = points.map(([, y]) => y);
  const minX = Math.min(...xValues);
  const maxX = Math.max(...xValues);
  const minY = Math.min(...yValues);
  const maxY = Math.max(...yValues);
  const scale = Math.min(
    (clientWidth - 2 * MARGIN_PX) / (maxX - minX),
    (clientHeight - 2 * MARGIN_PX) / (maxY - minY),
  );
  return ([x, y]) => [
    clientWidth / 2 + (x - (minX + maxX) / 2) * scale,
    clientHeight / 2 + (y - (minY + maxY) / 2) * scale,
  ];
}

/**
 * Returns the single strip of a wall in the unfolded view.
 * @param {Wall} wall
 * @param {number} wallIndex
 * @returns {Strip}
 */
function createUnfoldedStrip(wall, wallIndex) {
  const [[x, y], [width, height]] = wall.tile;
  return {
    wallIndex,
    startU: 0,
    endU: 1,
    lowerLeft: [x, y + height, 0],
    lowerRight: [x + width, y + height, 0],
    upperLeft: [x, y, 0],
  };
}

/**
 * Projects `position` perpendicularly onto `wall`, and returns the result in the unfolded view.
 * Returns null if the wall is curved or the result is outside it.
 * @param {Wall} wall
 * @param {Vec3} position
 * @returns {Vec3 | null}
 */
function projectOntoUnfoldedWall({ bottom, top, tile }, position) {
  const isPlanar = bottom.length === 2;
  const u = projectOntoLine(position, bottom[0], bottom[1]);
  const v = projectOntoLine(position, bottom[0], top[0]);
  const isInside = u >= 0 && u <= 1 && v >= 0 && v <= 1;
  if (!isPlanar || !isInside) return null;
  const [[x, y], [width, height]] = tile;
  return [x + u * width, y + (1 - v) * height, 0];
}

export class RoomView {
  /** @type {Wall[]} */
  walls = [];
  /** @type {Pose | null} */
  head = null;
  /** @type {"unfolded" | "3d"} */
  mode = "unfolded";
  /** @type {(Thumbnail & {decodedImage: HTMLImageElement})[]} */
  #thumbnails = [];
  #yaw = INITIAL_YAW;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    let previousX = 0;
    canvas.onpointerdown = (event) => {
      previousX = event.clientX;
    };
    canvas.onpointermove = (event) => {
      if (!event.buttons || this.mode !== "3d") return;
      this.#yaw += (event.clientX - previousX) / DRAG_PIXELS_PER_RADIAN;
      previousX = event.clientX;
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /**
   * Decodes all `thumbnails`, then redraws with them.
   * @param {Thumbnail[]} thumbnails
   */
  async setThumbnails(thumbnails) {
    const pending = thumbnails.map(async (thumbnail) => {
      const decodedImage = new Image();
      decodedImage.src = thumbnail.image;
      await decodedImage.decode();
      return { ...thumbnail, decodedImage };
    });
    this.#thumbnails = await Promise.all(pending);
    this.draw();
  }

  draw() {
    const context = resetCanvas(this.canvas);
    const strips = this.#createStrips();
    const headMarkers = this.#computeHeadMarkers();
    const points = [...strips.flatMap(getCorners), ...headMarkers];
    const canvasFromView = fitToCanvas(points, this.canvas);

    // Painter's algorithm: back to front.
    strips.sort((a, b) => getCenterDepth(a) - getCenterDepth(b));
    for (const strip of strips) {
      this.#drawStrip(context, strip, canvasFromView);
      if (this.mode === "unfolded") this.#drawOutlineAndLabel(context, strip, canvasFromView);
    }
    for (const marker of headMarkers) this.#drawHeadMarker(context, marker, canvasFromView);
  }

  /**
   * Transforms a point from room space to the view space of the 3D view.
   * @param {Vec3} point
   * @returns {Vec3}
   */
  #viewFromRoom([x, y, z]) {
    const rotatedX = x * Math.cos(this.#yaw) + z * Math.sin(this.#yaw);
    const rotatedZ = z * Math.cos(this.#yaw) - x * Math.sin(this.#yaw);
    return [
      rotatedX,
      rotatedZ * Math.sin(PITCH) - y * Math.cos(PITCH),
      rotatedZ * Math.cos(PITCH) + y * Math.sin(PITCH),
    ];
  }

  /** @returns {Strip[]} */
  #createStrips() {
    if (this.mode === "unfolded") return this.walls.map(createUnfoldedStrip);
    return this.walls.flatMap(({ bottom, top }, wallIndex) => {
      const stripCount = bottom.length - 1;
      return Array.from({ length: stripCount }, (_, index) => ({
        wallIndex,
        startU: index / stripCount,
        endU: (index + 1) / stripCount,
        lowerLeft: this.#viewFromRoom(bottom[index]),
        lowerRight: this.#viewFromRoom(bottom[index + 1]),
        upperLeft: this.#viewFromRoom(top[index]),
      }));
    });
  }

  /**
   * Returns the head's position in view space. The unfolded view has one for each wall that the
   * head projects onto.
   * @returns {Vec3[]}
   */
  #computeHeadMarkers() {
    if (!this.head) return [];
    const { position } = this.head;
    if (this.mode === "3d") return [this.#viewFromRoom(position)];
    const markers = this.walls.map((wall) => projectOntoUnfoldedWall(wall, position));
    return markers.filter((marker) => marker !== null);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Vec3} marker
   * @param {CanvasFromView} canvasFromView
   */
  #drawHeadMarker(context, marker, canvasFromView) {
    const [x, y] = canvasFromView(marker);
    context.beginPath();
    if (this.head && this.mode === "3d") {
      const tip = computePointAhead(this.head, HEAD_DIRECTION_LENGTH);
      context.moveTo(...canvasFromView(this.#viewFromRoom(tip)));
      context.lineTo(x, y);
    }
    context.moveTo(x + HEAD_RADIUS_PX, y);
    context.arc(x, y, HEAD_RADIUS_PX, 0, 2 * Math.PI);
    context.fillStyle = "#ff5cc8";
    context.strokeStyle = "#fff";
    context.lineWidth = 2;
    context.stroke();
    context.fill();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Strip} strip
   * @param {CanvasFromView} canvasFromView
   */
  #drawStrip(context, strip, canvasFromView) {
    const [originX, originY] = canvasFromView(strip.upperLeft);
    const [lowerLeftX, lowerLeftY] = canvasFromView(strip.lowerLeft);
    const [lowerRightX, lowerRightY] = canvasFromView(strip.lowerRight);
    const stripWidth = strip.endU - strip.startU;
    const right = {
      x: (lowerRightX - lowerLeftX) / stripWidth,
      y: (lowerRightY - lowerLeftY) / stripWidth,
    };
    const down = { x: lowerLeftX - originX, y: lowerLeftY - originY };
    const isFrontFacing = right.x * down.y - right.y * down.x > 0;

    context.save();
    context.globalAlpha = isFrontFacing ? 1 : BACK_FACE_ALPHA;
    // After this transform, the whole wall is the unit square, with Y down.
    context.transform(right.x, right.y, down.x, down.y, originX, originY);
    context.translate(-strip.startU, 0);
    context.beginPath();
    context.rect(strip.startU, 0, stripWidth * (strip.endU < 1 ? STRIP_OVERLAP : 1), 1);
    context.clip();
    context.fillStyle = "#303846";
    context.fill();
    for (const { wall, area, decodedImage } of this.#thumbnails) {
      if (wall !== strip.wallIndex) continue;
      const [[minU, minV], [maxU, maxV]] = area;
      context.drawImage(decodedImage, minU, 1 - maxV, maxU - minU, maxV - minV);
    }
    context.restore();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Strip} strip An axis-aligned strip that covers a whole wall.
   * @param {CanvasFromView} canvasFromView
   */
  #drawOutlineAndLabel(context, strip, canvasFromView) {
    const [left, top] = canvasFromView(strip.upperLeft);
    const [right, bottom] = canvasFromView(strip.lowerRight);
    const width = right - left;
    const { name } = this.walls[strip.wallIndex];
    context.strokeStyle = "#9aa5b5";
    context.strokeRect(left, top, width, bottom - top);
    context.fillStyle = "#000a";
    context.fillRect(left, top, Math.min(width, context.measureText(name).width + 10), 20);
    context.fillStyle = "#fff";
    context.fillText(name, left + 5, top + 14, width - 10);
  }
}
