// Building the page. Callers' text only ever enters it as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const plural = (count, word) =>
  `${Number(count).toLocaleString()} ${word}${Number(count) === 1 ? "" : "s"}`;

export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

let toastTimer;

export function toast(message, isError = false) {
  const node = $("toast");
  node.textContent = message;
  node.classList.toggle("error", isError);
  node.togglePopover(false);
  node.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.togglePopover(false), isError ? 10000 : 3000);
}

// One labelled bar for each [name, value], the largest first.
export function bars(container, entries, format) {
  const longest = Math.max(...entries.map(([, value]) => Math.abs(value)), 1e-9);
  const rows = entries.toSorted((a, b) => b[1] - a[1]).flatMap(([name, value]) => {
    const bar = element("i", { className: value < 0 ? "negative" : "" });
    bar.style.width = `${(100 * Math.abs(value)) / longest}%`;
    return [element("span", {}, name), element("span", {}, bar), element("span", {}, format(value))];
  });
  container.replaceChildren(...rows);
}

export function definitions(container, entries) {
  container.replaceChildren(
    ...entries.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]),
  );
}
