import { h, setText, svg } from "../../ui/dom.js";
import { clip, decimal } from "../../ui/format.js";
import { panel } from "./panel.js";
import { roundAxis, tickLabel } from "./scale.js";

/** @import { Generation, MissionModel } from "../model/mission.js" */

const SERIES = /** @type {const} */ (["best", "mean", "worst"]);
const HEIGHT = 220;
const MARGIN = { top: 10, right: 18, bottom: 38 };
const LABEL_CHARACTER_WIDTH = 7;

/** @param {MissionModel} model */
export function fitnessPanel(model) {
  const chart = svg("svg", { height: HEIGHT, role: "img", "aria-label": "Best, mean and worst fitness by generation" });
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom });
  const readings = SERIES.map(() => h("b"));
  const legend = h("div", "legend", ...SERIES.map((name, index) => h("span", name, name, readings[index])));
  const convergence = h("p", "footnote");
  const box = h("div", "chart", chart);
  const { node, show } = panel("Fitness", legend, box, convergence);
  /** @type {{ last?: Generation, width: number, points: { x: number, point: Generation }[] }} */
  let drawn = { width: 0, points: [] };
  /** @type {number | null} */
  let pointer = null;

  function update() {
    const last = model.generations.at(-1);
    if (!last) return;
    node.hidden = false;
    const width = box.clientWidth;
    if (width > 0 && (last !== drawn.last || width !== drawn.width)) {
      drawn = { last, width, points: draw(chart, thinned(model.generations, width), width) };
    }
    const at = pointer;
    const pointed =
      at === null ? undefined : drawn.points.reduce((a, b) => (Math.abs(b.x - at) < Math.abs(a.x - at) ? b : a));
    if (pointed) {
      cursor.setAttribute("transform", `translate(${pointed.x})`);
      chart.append(cursor);
    } else cursor.remove();
    const point = pointed?.point ?? last;
    for (const [index, name] of SERIES.entries()) setText(readings[index], decimal(point[name]));
    setText(convergence, model.convergence && `Converged: ${clip(model.convergence, 300)}`);
    show(true, `Generation ${point.generation}`);
  }

  for (const type of /** @type {const} */ (["pointermove", "pointerleave"])) {
    box.addEventListener(type, (event) => {
      pointer = type === "pointermove" ? event.clientX - box.getBoundingClientRect().left : null;
      update();
    });
  }
  return { node, update };
}

/**
 * Keeps the first and last points and, for each few pixels, the peak and the trough, so that no spike is lost.
 * @param {Generation[]} points
 * @param {number} width
 */
function thinned(points, width) {
  const size = Math.ceil(points.length / (width / 2));
  if (size <= 2) return points;
  const kept = new Set([0, points.length - 1]);
  for (let start = 0; start < points.length; start += size) {
    let [peak, trough] = [start, start];
    for (let index = start; index < Math.min(points.length, start + size); index++) {
      if ((points[index].best ?? -Infinity) > (points[peak].best ?? -Infinity)) peak = index;
      if ((points[index].worst ?? Infinity) < (points[trough].worst ?? Infinity)) trough = index;
    }
    kept.add(peak).add(trough);
  }
  return [...kept].sort((a, b) => a - b).map((index) => points[index]);
}

/**
 * @param {SVGSVGElement} chart
 * @param {Generation[]} points
 * @param {number} width
 */
function draw(chart, points, width) {
  const values = points.flatMap((point) => SERIES.map((name) => point[name])).filter((value) => value !== null);
  if (values.length === 0) values.push(0, 1);
  const last = points[points.length - 1];
  const across = roundAxis(points[0].generation, last.generation, { steps: width < 480 ? 4 : 8, smallestStep: 1 });
  const up = roundAxis(Math.min(...values), Math.max(...values), { steps: 5 });
  const left = 34 + LABEL_CHARACTER_WIDTH * Math.max(...up.ticks.map((tick) => tickLabel(tick).length));
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (/** @type {number} */ generation) => left + across.fraction(generation) * (right - left);
  const y = (/** @type {number} */ fitness) => bottom - up.fraction(fitness) * (bottom - MARGIN.top);

  /** @param {(typeof SERIES)[number]} name */
  function series(name) {
    // A null breaks the line. "h0" draws a point that has no neighbour as a dot.
    const steps = points.map((point, index) => {
      const value = point[name];
      const joined = index > 0 && points[index - 1][name] !== null;
      return value === null
        ? ""
        : `${joined ? "L" : "M"}${x(point.generation).toFixed(1)} ${y(value).toFixed(1)}${joined ? "" : "h0"}`;
    });
    const latest = last[name];
    const dot = latest !== null && svg("circle", { cx: x(last.generation), cy: y(latest), r: 3 });
    return svg("g", `series ${name}`, svg("path", { d: steps.join("") }), dot);
  }

  chart.replaceChildren(
    ...up.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, tickLabel(tick)),
    ]),
    ...across.ticks.map((tick) => svg("text", { x: x(tick), y: bottom + 17 }, tickLabel(tick))),
    svg("path", { class: "axis", d: `M${left} ${MARGIN.top}V${bottom}H${right}` }),
    svg("text", { x: (left + right) / 2, y: HEIGHT - 4 }, "Generation"),
    svg("text", { transform: `translate(14 ${(MARGIN.top + bottom) / 2}) rotate(-90)` }, "Fitness"),
    ...[...SERIES].reverse().map(series),
  );
  return points.map((point) => ({ x: x(point.generation), point }));
}
