// Question is one thing that a view asks the hub, and the latest answer to it. Replies that come too late are dropped.
export class Question {
  answer = null;
  // Why the last try failed. The answer before it stays.
  error = null;

  #fetch;
  #onReply;
  #asked = null;

  constructor(fetch, onReply) {
    this.#fetch = fetch;
    this.#onReply = onReply;
  }

  // ask fetches the answer about a subject, unless there is one that is younger than maxAge.
  async ask(subject, maxAge) {
    const before = this.#asked;
    if (before?.subject !== subject) this.forget();
    else if (!before.ended || Date.now() - before.ended < maxAge) return;
    const asked = { subject };
    this.#asked = asked;
    const reply = await this.#fetch(subject).then((answer) => ({ answer, error: null }), (error) => ({ error }));
    if (this.#asked !== asked) return;
    asked.ended = Date.now();
    Object.assign(this, reply);
    this.#onReply();
  }

  forget() { [this.answer, this.error, this.#asked] = [null, null, null]; }
}
