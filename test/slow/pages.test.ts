/** The pages, in headless Chromium: the one that `CHROMIUM` names, or else the one on the `PATH`. */
import { execFileSync } from "node:child_process"
import { pathToFileURL } from "node:url"
import { type Browser, chromium, type Page } from "playwright-core"
import { afterAll, beforeAll, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, modelServer } from "../support/model-server.ts"
import { js, project } from "../support/project.ts"

let browser: Browser
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  })
})
afterAll(() => browser.close())

/** Whatever of it took effect would call on `url`. */
const hostile = (url: string) =>
  `</div></details></title></style><script>document.title = "taken"; fetch("${url}")</script><img src="${url}" onerror="alert(1)">` +
  `"'><svg onload=alert(1)><meta http-equiv="refresh" content="0;url=${url}"><a href="javascript:alert(1)">&amp;<!--`

/** `complaints` has what it has loaded, logged or shown in a dialog. */
const open = async (path: string) => {
  const page = await browser.newPage()
  const complaints: Array<string> = []
  await page.route(/^(?!file:)/, (route) => route.abort())
  page.on("request", (request) => request.url().startsWith("file:") || complaints.push(request.url()))
  page.on("console", (message) => complaints.push(message.text()))
  page.on("dialog", (dialog) => complaints.push(dialog.message()))
  await page.goto(pathToFileURL(path).href)
  return { page, complaints }
}

const expectWellBehaved = async (page: Page) => {
  expect(await page.locator("script, img, [onload], [onerror], body meta, a:not([href^='#'])").count()).toBe(
    0,
  )
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor")
  const light = await background()
  await page.emulateMedia({ colorScheme: "dark" })
  expect(await background()).not.toBe(light)
  await page.setViewportSize({ width: 360, height: 700 })
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360)
}

it("a run's page opens to its messages, and shows markup as text", async () => {
  const bystander = await modelServer([])
  const text = hostile(bystander.url)
  const { p } = await withModel(
    { "actions/look.js": js("(args) => args[0]"), "agents/a.yml": agent("tools: [look]") },
    [calls(["look", { args: [text] }], [text]), text],
  )
  const id = text.slice(0, 90)
  await p.cli(["run", "a", text, "--run-id", id], { stdin: "" })
  expect((await p.cli(["runs", "show", "--html", "run.html"])).status).toBe(0)

  const { page, complaints } = await open(p.path("run.html"))
  const reply = page.locator(".passage.assistant .text").last()
  expect([await page.title(), await reply.isVisible()]).toEqual([`Run ${id}: agent/a`, false])
  await page.locator("summary").last().click()
  expect(await reply.innerText()).toBe(text)
  await page.getByRole("link", { name: "request 1" }).first().click()
  expect(await page.locator("details:has(#request-1) .passage.user .text").innerText()).toBe(text)
  await expectWellBehaved(page)
  await page.getByRole("checkbox").first().click()
  expect([await page.locator("summary:visible").count(), complaints, bystander.state.connections]).toEqual([
    1,
    [],
    0,
  ])

  // The policy holds even for markup that had got past the escaping.
  p.write({
    "broken.html": p.read("run.html").replace("<body>", '<body><script>document.title = "taken"</script>'),
  })
  expect(await (await open(p.path("broken.html"))).page.title()).not.toBe("taken")
})

it("a run of 200 steps has a row and a bar for each, in the order of time", async () => {
  const p = project({
    "actions/one.js": js("() => new Promise((done) => setTimeout(done, 2, 'ok'))"),
    "workflows/w.yml": 'steps: [{ action: one, each: "{input.items}" }]',
  })
  await p.cli(["run", "w", "--input", JSON.stringify({ items: [...Array(200).keys()] })])
  await p.cli(["runs", "show", "--html", "run.html"])
  const { page } = await open(p.path("run.html"))
  const lefts = await page.evaluate<Array<number>>(
    "Array.from(document.querySelectorAll('.leaf rect'), (bar) => bar.getBoundingClientRect().left)",
  )
  expect([new Set(lefts).size, p.read("run.html").length < 200_000]).toEqual([200, true])
  expect(lefts).toEqual(lefts.toSorted((a, b) => a - b))
})

it("an eval's page has the baseline beside the new results, with what has flipped first", async () => {
  const bystander = await modelServer([])
  const text = hostile(bystander.url)
  const cases = ["steady", text].map((name) => ({ name, input: name, expect: { text: "fine" } }))
  const { p } = await withModel(
    { "agents/a.yml": agent(), "features/evals/e.yml": JSON.stringify({ agent: "a", cases }) },
    ({ messages }) => (messages.length > 1 && messages[1].content === text ? text : "fine"),
  )
  await p.cli(["eval", "--record"])
  p.write({ "agents/a.yml": agent("template: { system: Edited }") })
  await p.cli(["eval", "--html", "eval.html"])

  const { page, complaints } = await open(p.path("eval.html"))
  const first = page.locator(".case").first()
  expect(await first.locator("summary").innerText()).toContain("worse")
  expect(await first.locator(".side .text:visible").allInnerTexts()).toEqual(["fine", text])
  const [before, after] = await Promise.all([0, 1].map((i) => first.locator(".side").nth(i).boundingBox()))
  expect([after!.y, after!.x > before!.x]).toEqual([before!.y, true])
  await expectWellBehaved(page)
  expect([complaints, bystander.state.connections]).toEqual([[], 0])
})
