const $ = (selector) => document.querySelector(selector);

// Model output is assigned only to textContent, so the output is never parsed as HTML.
function renderStory(story) {
  const createTextElement = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const paragraphs = (story?.paragraphs ?? []).map((text) => createTextElement("p", text));
  $("article").replaceChildren(createTextElement("h2", story?.title ?? ""), ...paragraphs);
}

function setStatus(text, state) {
  Object.assign($("#status"), { textContent: text, className: state });
  $("article").ariaBusy = $("#write").disabled = state === "busy";
  $("#stop").disabled = state !== "busy";
}

// EventSource cannot POST, so readEvents parses server-sent events from a fetch response.
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let buffer = "", chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (buffer + chunk.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      const name = block.match(/^event: (\w+)/m)?.[1];
      if (name) yield [name, JSON.parse(block.match(/^data: ([^\n]*)/m)[1])];
    }
  }
}

function applyPatch(draft, changes) {
  const root = { draft };
  for (const change of changes) {
    let parent = root, key = "draft";
    for (const next of change.path) [parent, key] = [parent[key], next];
    parent[key] = "append" in change ? parent[key] + change.append : change.set;
  }
  return root.draft;
}

// streamStory renders each partial story, and returns the complete, validated story.
async function streamStory(subject, signal) {
  const response = await fetch("stories", {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: "text/event-stream" },
    body: JSON.stringify({ subject }),
    signal,
  });
  if (!response.ok) throw new Error((await response.json()).error.message);
  let draft;
  for await (const [name, data] of readEvents(response)) {
    if (name === "patch") renderStory((draft = applyPatch(draft, data)));
    if (name === "restart") renderStory((draft = undefined));
    if (name === "error") throw new Error(data.error.message);
    if (name === "done") return data.value;
  }
  throw new Error("the connection was lost");
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  const controller = new AbortController(); // aborting also cancels the model call
  $("#stop").onclick = () => controller.abort();
  renderStory();
  setStatus("Writing…", "busy");
  try {
    renderStory(await streamStory($("#subject").value, controller.signal));
    setStatus("Done.", "");
  } catch (error) {
    renderStory(); // clear the partial story, which was never validated
    if (controller.signal.aborted) setStatus("Stopped.", "");
    else setStatus(`No story: ${error.message}.`, "failed");
  }
};
