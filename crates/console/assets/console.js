// @ts-check
// Conveniences only. Every check is made on the server.

/** @param {HTMLFormElement} form @param {string} url @param {HTMLElement | null} [button] */
function post(form, url, button) {
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form, button)) body.append(name, String(value));
  return fetch(url, { method: "POST", body });
}

/** Our own server's markup, in which users' text is already escaped. @param {Response} response */
async function parsed(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {HTMLFormElement} form @param {string} words */
function showProblem(form, words) {
  document.querySelector(".problem")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: "notice bad problem", textContent: words, tabIndex: -1 });
  notice.setAttribute("role", "alert");
  (form.querySelector(".save-bar") ?? form.closest(".toolbar, .table") ?? form).before(notice);
  notice.focus();
}

// A refused form stays as it was typed.
document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (!form.hasAttribute("data-in-place")) return;
  event.preventDefault();
  try {
    const response = await post(form, form.getAttribute("action") ?? "", event.submitter);
    if (response.redirected) return location.assign(response.url);
    showProblem(form, (await parsed(response)).getElementById("problem")?.textContent ?? response.statusText);
  } catch {
    showProblem(form, "The server cannot be reached. Try again.");
  }
});

// Errors and verdicts as you type.
for (const holder of document.querySelectorAll("[data-live]")) {
  const form = holder.closest("form") ?? holder.querySelector("form");
  const output = document.getElementById(holder.getAttribute("data-live") ?? "");
  if (!form || !output) continue;
  let latest = 0;
  const update = async () => {
    const turn = ++latest;
    await new Promise((done) => setTimeout(done, 150));
    if (turn !== latest) return;
    const response = await post(form, holder.getAttribute("data-action") ?? form.action);
    if (response.redirected) return location.reload();
    const page = await parsed(response);
    if (turn === latest) output.replaceChildren(...(page.getElementById("problem") ?? page.body).childNodes);
  };
  form.addEventListener("input", update);
  if (holder !== form) continue;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    update();
  });
}

function showListsOfKind() {
  const kind = /** @type {HTMLSelectElement | null} */ (document.querySelector("select[name=kind]"))?.value ?? "";
  for (const list of document.querySelectorAll("[data-kinds]")) {
    list.toggleAttribute("hidden", !list.getAttribute("data-kinds")?.split(" ").includes(kind));
  }
}

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement) {
    target.dataset.value = target.value;
    showListsOfKind();
  } else if (target instanceof HTMLInputElement && target.hasAttribute("data-pick-all")) {
    for (const box of document.querySelectorAll("input[name=picked]")) Object.assign(box, { checked: target.checked });
  } else if (target instanceof HTMLInputElement && target.closest("[data-sets=groups]")) {
    Object.assign(document.querySelector("select[name=groups]") ?? {}, { value: "ticked" });
  }
});

showListsOfKind();
const narrow = matchMedia("(max-width: 56rem)");
const fitMenu = () => document.querySelector(".menu")?.toggleAttribute("open", !narrow.matches);
narrow.addEventListener("change", fitMenu);
fitMenu();
