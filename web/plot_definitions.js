// The quantities that the console plots.

/** @import { PlotDefinition } from "./plot.js" */

/** @param {string} value */
function formatP99Caption(value) {
  return `p99 ${value} ms`;
}

/**
 * @param {"frame_ms" | "wait_ms" | "pose_age_ms" | "latency_ms"} field
 * @returns {PlotDefinition}
 */
function defineNodeTimingPlot(field) {
  return {
    getValues: (status) => status.nodes.map((node) => node[field]?.p99),
    unit: "ms",
    formatCaption: formatP99Caption,
    hasNodeLines: true,
  };
}

/**
 * In the order of the figures in index.html.
 * @type {PlotDefinition[]}
 */
export const PLOT_DEFINITIONS = [
  defineNodeTimingPlot("frame_ms"),
  defineNodeTimingPlot("wait_ms"),
  defineNodeTimingPlot("pose_age_ms"),
  defineNodeTimingPlot("latency_ms"),
  {
    getValues: (status) => [status.scanout_skew_ms?.p99],
    unit: "ms",
    formatCaption: formatP99Caption,
    hasNodeLines: false,
  },
  {
    getValues: (status) => status.nodes.map((node) => node.missed_per_100_frames ?? undefined),
    unit: "per 100 frames",
    formatCaption: (value) => `${value}%`,
    hasNodeLines: true,
  },
];
