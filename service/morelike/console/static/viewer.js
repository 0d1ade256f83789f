// One picture, large: its metadata, why it has its score, and a box to drag.

import { plain } from "./api.js";
import { $, bars, definitions, element, signed } from "./dom.js";

const SHOWN_MATCHES = 3;
const SMALLEST_BOX = 0.02;
const chosen = element("div", { className: "box chosen" });
let box, corner, canLabel;

function place(node, { left, top, right, bottom }) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
  return node;
}

function choose(next) {
  const isLarge = next && Math.min(next.right - next.left, next.bottom - next.top) > SMALLEST_BOX;
  box = isLarge ? next : undefined;
  if (box) $("overlays").append(place(chosen, box));
  else chosen.remove();
  $("start").textContent = box ? "Start from this part" : "Start from this picture";
  $("label-box").hidden = !(box && canLabel);
}

function point(event) {
  const { x, y, width, height } = $("canvas").getBoundingClientRect();
  const within = (share) => Math.min(1, Math.max(0, share));
  return [within((event.clientX - x) / width), within((event.clientY - y) / height)];
}

$("canvas").onpointerdown = (event) => {
  $("canvas").setPointerCapture(event.pointerId);
  corner = point(event);
  choose();
};
$("canvas").onpointermove = (event) => {
  if (!corner) return;
  const [[x0, y0], [x1, y1]] = [corner, point(event)];
  choose({
    left: Math.min(x0, x1),
    top: Math.min(y0, y1),
    right: Math.max(x0, x1),
    bottom: Math.max(y0, y1),
  });
};
$("canvas").onlostpointercapture = () => (corner = undefined);

// `start` and `label` get the chosen box, if there is one.
export function view({ title, url, metadata, why, start, label }) {
  canLabel = Boolean(label);
  $("viewer-title").textContent = title;
  $("viewed").src = url ?? "icon.svg";
  const fields = Object.entries(metadata?.fields ?? {}).sort(([a], [b]) => a.localeCompare(b));
  definitions($("metadata"), fields.map(([name, value]) => [name, plain(value)]));
  $("why").hidden = !why;
  const matches = (why?.matches ?? []).filter((match) => match.share > 0).slice(0, SHOWN_MATCHES);
  $("overlays").replaceChildren(
    ...matches.map((match) => place(element("div", { className: "box" }), match.box)),
  );
  if (why) {
    const boxes = matches.length ? ". Boxes mark the best codewords." : "";
    $("why-title").textContent = `Why it scores ${signed(why.score)}${boxes}`;
    bars($("shares"), Object.entries(why.shares), signed);
  }
  choose();
  for (const [id, action] of [["start", start], ["label-box", label]]) {
    $(id).onclick = () => {
      $("viewer").close();
      action(box);
    };
  }
  $("viewer").showModal();
}
