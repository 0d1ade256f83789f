// The gRPC API, in its JSON form.

const KEPT_PREVIEWS = 1000;
const PICTURE_BYTES = 64 * 2 ** 20;
const previews = new Map();

export async function call(method, request = {}) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`rpc/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const body = await response.json().catch(() => ({ message: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(body.message), { reason: body.reason });
  return body;
}

export function encoded(file) {
  if (file.size > PICTURE_BYTES) return Promise.reject(new Error("the file is over 64 MiB"));
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error("the file cannot be read"));
    reader.readAsDataURL(file);
  });
}

// A promise of an image's preview, as a URL.
export function preview(collection, imageId) {
  const key = `${collection}/${imageId}`;
  if (!previews.has(key)) {
    const loading = call("GetPreview", { collection, imageId }).then(({ jpeg }) => {
      const bytes = Uint8Array.from(atob(jpeg), (character) => character.charCodeAt(0));
      return URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
    });
    loading.catch(() => previews.delete(key));
    previews.set(key, loading);
    if (previews.size > KEPT_PREVIEWS) forget(previews.keys().next().value);
  }
  return previews.get(key);
}

function forget(key) {
  previews.get(key).then(URL.revokeObjectURL, () => {});
  previews.delete(key);
}

export function forgetPreviews() {
  [...previews.keys()].forEach(forget);
}

export function plain(value) {
  return value.listValue ? value.listValue.values.map(plain).join(", ") : `${Object.values(value)[0]}`;
}
