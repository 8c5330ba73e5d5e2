// Requests to the kernel. Each waits for the reply to the one before, so none overtakes another.
const PATIENCE_MS = 3000;

class KernelLink {
  queue = []; // the first one has been sent
  trouble = null; // or {kind: "silent" | "error" | "gone", text}
  #view = Math.random().toString(36).slice(2); // a widget may be on show twice, and replies reach every view
  #count = 0;
  #timer;

  constructor(model, onChange) {
    this.model = model;
    this.onChange = onChange;
    model.on("msg:custom", this.#receive);
    model.on("comm_live_update comm:close", this.#lose);
  }

  close() {
    clearTimeout(this.#timer);
    this.model.off("msg:custom", this.#receive);
    this.model.off("comm_live_update comm:close", this.#lose);
    // The cell's output was cleared while edits were waiting their turn. A busy kernel still gets to them.
    if (this.trouble && this.trouble.kind !== "silent") return;
    for (const { request } of this.queue.slice(1)) this.model.send(request);
  }

  get hasUnsavedEdits() {
    return this.queue.some(({ request }) => request.kind === "edit");
  }

  ask(request, onReply = () => {}) {
    this.queue.push({ request: { ...request, view: this.#view, number: ++this.#count }, onReply });
    if (this.queue.length === 1) this.send();
    this.onChange();
  }

  // Sending again is safe, since the kernel applies each numbered edit once.
  send() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#report(this.trouble ?? { kind: "silent" }), PATIENCE_MS);
    try {
      this.model.send(this.queue[0].request);
    } catch {
      this.#lose(); // JupyterLab throws once the kernel is shut down
    }
  }

  #receive = (reply) => {
    if (reply.view !== this.#view || reply.number !== this.queue[0]?.request.number) return;
    if (reply.error) return this.#report({ kind: "error", text: reply.error });
    const { onReply } = this.queue.shift();
    clearTimeout(this.#timer);
    this.trouble = null;
    if (this.queue.length) this.send();
    onReply(reply);
    this.onChange();
  };

  #lose = () => this.#report({ kind: "gone" });

  #report(trouble) {
    clearTimeout(this.#timer);
    this.trouble = trouble;
    this.onChange();
  }
}
