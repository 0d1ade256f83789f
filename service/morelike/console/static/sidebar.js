// What a session has learned, and the saved concepts.

import { preview } from "./api.js";
import { $, bars, element, plural } from "./dom.js";

const SHOWN_CODEWORDS = 12;
const SIDE = 128;

function crop(url, { left, top, right, bottom }, title) {
  const canvas = element("canvas", { width: SIDE, height: SIDE, title });
  const picture = new Image();
  picture.onload = () => {
    const { width, height } = picture;
    const side = Math.min(Math.max((right - left) * width, (bottom - top) * height), width, height);
    const from = (middle, length) => Math.min(Math.max(middle * length - side / 2, 0), length - side);
    const corner = [from((left + right) / 2, width), from((top + bottom) / 2, height)];
    canvas.getContext("2d").drawImage(picture, ...corner, side, side, 0, 0, SIDE, SIDE);
  };
  url.then((source) => (picture.src = source), () => canvas.remove());
  return canvas;
}

export function showSession(collection, session, { kernels, alignment }, uploadUrl) {
  const counts = `${session.relevantIds.length} relevant, ${session.irrelevantIds.length} irrelevant`;
  $("label-counts").textContent = alignment ? `${counts} · alignment ${alignment.toFixed(2)}` : counts;
  const pools = new Map();
  for (const { pool, weight } of kernels) pools.set(pool, (pools.get(pool) ?? 0) + weight);
  bars($("pools"), [...pools], (weight) => `${Math.round(100 * weight)}%`);
  const codewords = kernels.filter((kernel) => kernel.box && (kernel.imageId || uploadUrl));
  const crops = codewords.slice(0, SHOWN_CODEWORDS).map(({ imageId, box }) =>
    crop(imageId ? preview(collection, imageId) : Promise.resolve(uploadUrl), box, imageId),
  );
  $("codewords").replaceChildren(...crops);
  $("codewords-title").hidden = !crops.length;
}

export const ownName = (concept) => concept.name.split("/").slice(3).join("/");

export function showConcepts(concepts, reopen) {
  const items = concepts.map((concept) => {
    const labels = plural(concept.relevantCount + concept.irrelevantCount, "label");
    const parts = [element("span", {}, ownName(concept)), element("small", {}, labels)];
    return element("li", {}, element("button", { onclick: () => reopen(concept) }, ...parts));
  });
  $("concepts").replaceChildren(
    ...(items.length ? items : [element("li", { className: "muted" }, "None saved yet")]),
  );
}
