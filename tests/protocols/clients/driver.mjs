// Holds stock chat clients for the tests. A line of JSON calls a method, and a line answers.

import { createInterface } from "node:readline"
import { setTimeout } from "node:timers/promises"

const warnings = []
console.warn = (...said) => warnings.push(said.join(" "))
console.error = () => {} // AG-UI prints what it also throws.

class Client {
  error = null
  busy = Promise.resolve()
  #changed = () => {}
  #answered = () => {}
  #connection

  changed() {
    this.#changed()
  }

  /** The clients' own `fetch`, watched. */
  fetch = (...given) => {
    const response = fetch(...given)
    response.then(() => this.#answered(), () => {})
    return response
  }

  begin() {
    Object.assign(this, { received: [], error: null })
    this.#connection = new Promise((resolve) => {
      this.#answered = resolve
    })
  }

  /** Resolves once the latest request has its answer's headers. */
  connected() {
    return this.#connection
  }

  /** Resolves once the messages hold that text. */
  sees(text) {
    return new Promise((resolve) => {
      const said = () => JSON.stringify(this.messages.filter(({ role }) => role !== "user"))
      this.#changed = () => said().includes(text) && resolve()
      this.#changed()
    })
  }

  async settled() {
    await this.busy
    const { messages, error, received } = this
    return { messages, error, received, warnings: warnings.splice(0) }
  }
}

class AgUi extends Client {
  constructor({ HttpAgent }, { root, headers, id }) {
    super()
    this.runs = `${root}/api/v1/agent/runs`
    this.agent = new HttpAgent({ url: this.runs, headers, threadId: id, fetch: this.fetch })
    this.agent.subscribe({
      onEvent: ({ event }) => void this.received.push(event),
      onMessagesChanged: () => this.changed(),
    })
  }

  get messages() {
    return this.agent.messages
  }

  add(message) {
    this.agent.addMessage({ id: crypto.randomUUID(), ...message })
  }

  run(route, parameters) {
    this.begin()
    this.agent.url = route ? `${this.runs}/${this.agent.threadId}/${route}` : this.runs
    this.busy = this.agent.runAgent(parameters).catch((error) => {
      this.error = error.message
    })
  }

  stop() {
    this.agent.abortRun()
  }
}

class AiSdk extends Client {
  messages = []
  received = []

  constructor(ai, { root, headers, id, body }) {
    super()
    const api = `${root}/api/v1/agent/chat/ui`
    const transport = new ai.DefaultChatTransport({ api, headers, body, fetch: this.fetch })
    transport.resumeStreamIsReplay = true
    const state = {
      status: "ready",
      messages: this.messages,
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage: (at, message) => {
        state.messages[at] = structuredClone(message)
        this.messages = state.messages
        this.changed()
      },
      snapshot: structuredClone,
    }
    // What `useChat` wraps, with the framework's state in a plain object.
    this.chat = new (class extends ai.AbstractChat {})({
      id,
      state,
      transport,
      sendAutomaticallyWhen: (now) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(now) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(now),
      onToolCall: ({ toolCall }) => void this.received.push(toolCall),
      onData: (part) => this.received.push(part),
      onError: (error) => {
        this.error = error.message
        this.finished?.()
      },
      onFinish: () => this.finished?.(),
    })
  }

  /** Calls a method of the chat whose promise lasts as long as the response. */
  call(method, ...given) {
    this.begin()
    this.busy = this.chat[method](...given)
  }

  /** Gives answers, after the last of which the chat posts by itself. */
  async answer(method, answers) {
    this.begin()
    this.busy = new Promise((resolve) => {
      this.finished = resolve
    })
    for (const answer of answers) await this.chat[method](answer)
  }

  stop() {
    return this.chat.stop()
  }
}

const clients = []
const factory = {
  async create(name, options) {
    const Kind = name.startsWith("ag-ui") ? AgUi : AiSdk
    return clients.push(new Kind(await import(name), options)) - 1
  },
}

for await (const line of createInterface({ input: process.stdin })) {
  const [client, method, ...given] = JSON.parse(line)
  // A wait that never ends fails its own test, and leaves this process to the others.
  const patience = setTimeout(90_000, { stuck: clients[client]?.messages ?? [] }, { ref: false })
  const called = Promise.resolve((clients[client] ?? factory)[method](...given))
  console.log(JSON.stringify(await Promise.race([called.then((result) => ({ result })), patience])))
}
process.exit()
