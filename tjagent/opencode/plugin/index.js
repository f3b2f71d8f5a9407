// Hands each tool call, and the choice of each step's prompt and tools, to the tjagent service.

const RETRY_DELAYS_MS = [500, 1500]
const PICTURE_MARK = /\n?\ufdd0\n?/ // See history.py.

async function post(url, body, signal) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      authorization: `Bearer ${process.env.AGENT_INTERNAL_TOKEN}`,
      "content-type": "application/json",
    },
    body: JSON.stringify(body),
    signal,
    timeout: false, // Bun's default gives up after six minutes; a person may take longer.
  })
  const answer = await response.json()
  if (!response.ok) throw new Error(answer.message)
  return answer
}

// OpenCode's own retries go on for 90 seconds. A provider that was silent has had its chance.
function retryBriefly(retry) {
  const delay = RETRY_DELAYS_MS[retry.attempt - 2]
  const silent = retry.error.message.startsWith("Timed out waiting for")
  const hopeless = silent || retry.error.retryAfterMs > 5000
  if (!retry.decision.retry) return
  retry.decision =
    delay === undefined || hopeless
      ? { retry: false }
      : { retry: true, delay: Math.max(delay, retry.error.retryAfterMs ?? 0) }
}

// Providers quote the key in their errors, and OpenCode would store and log them as they are.
async function hideKey(exchange) {
  const { request, response } = exchange
  if (response.ok) return
  let text = await response.text()
  for (const [name, value] of request.headers) {
    const key = /authorization|api-key/.test(name) && value.split(" ").pop()
    if (key && key.length >= 8) text = text.replaceAll(key, "[key]")
  }
  exchange.response = new Response(text, { status: response.status, headers: response.headers })
}

// OpenCode puts a message's pictures after its text. Each goes back to where the user had it.
function withPicturesInPlace(message) {
  const pictures = message.role === "user" ? message.content.filter((p) => p.type === "media") : []
  if (pictures.length === 0) return message
  const text = message.content.map((part) => part.text ?? "").join("")
  const pieces = text.split(PICTURE_MARK)
  const woven = pieces.flatMap((text, at) => [
    ...(text ? [{ type: "text", text }] : []),
    ...pictures.slice(at, at + 1),
  ])
  return { ...message, content: [...woven, ...pictures.slice(pieces.length)] }
}

export default {
  id: "tjagent.bridge",
  async setup(context) {
    const { bridge, tools } = context.options

    await context.tool.transform((registry) => {
      for (const name of tools) {
        registry.add({
          name,
          description: name,
          input: { type: "object" }, // Python validates, and each step brings the real schema.
          options: { codemode: false },
          execute: (input, call) =>
            post(
              `${bridge}/call`,
              { session: call.sessionID, step: call.messageID, id: call.id, tool: name, input },
              call.signal,
            ),
        })
      }
    })

    const askForStep = (request) =>
      post(`${bridge}/step`, { session: request.sessionID, loaded: Object.keys(request.tools) })
    const apply = (request, step) => {
      request.system = [{ type: "text", text: step.system }]
      request.messages = request.messages.map(withPicturesInPlace)
      request.tools = Object.fromEntries(
        step.tools.map(({ name, ...tool }) => [name, { ...request.tools[name], ...tool }]),
      )
    }

    await context.session.hook("context", async (request) => {
      const step = await askForStep(request)
      apply(request, step)
      request.messages.unshift(...step.examples)
      Object.assign(request.options, step.options)
    })
    await context.session.hook("compaction", async (request) => {
      apply(request, await askForStep(request))
    })
    await context.session.hook("retry", retryBriefly)
    await context.session.hook("http.response", hideKey)
  },
}
