// @ts-check
// The benchmark's loop in LangGraph. Only the window is kept in the state, as plain
// strings, and each checkpoint is written before the next step starts.
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import OpenAI from "openai";

const [runs, steps, parallel, window] = process.argv.slice(2, 6).map(Number);
const [input, database] = process.argv.slice(6);
const client = new OpenAI();

/** @typedef {{ text: string, tokens: number }} Item */

/** @type {(kept: Item[], added: Item[]) => Item[]} */
function keepWindow(kept, added) {
  const items = kept.concat(added);
  let total = items.reduce((sum, item) => sum + item.tokens, 0);
  while (window > 0 && total > window) total -= items.shift()?.tokens ?? 0;
  return items;
}

const State = Annotation.Root({
  items: Annotation({ reducer: keepWindow, default: () => [] }),
  step: Annotation({ reducer: (_, /** @type {number} */ next) => next, default: () => 0 }),
});

const graph = new StateGraph(State)
  .addNode("ask", async (state) => {
    const content = [input, ...state.items.map((item) => item.text)].join("\n");
    const reply = await client.chat.completions.create({ model: "instant", messages: [{ role: "user", content }] });
    const item = { text: reply.choices[0].message.content ?? "", tokens: reply.usage?.completion_tokens ?? 0 };
    return { items: [item], step: state.step + 1 };
  })
  .addEdge(START, "ask")
  .addConditionalEdges("ask", (state) => (state.step < steps ? "ask" : END))
  .compile({ checkpointer: SqliteSaver.fromConnString(database) });

let started = 0;
await Promise.all(
  Array.from({ length: parallel }, async () => {
    while (started < runs) {
      const configurable = { thread_id: String(started++) };
      await graph.invoke({ step: 0 }, { configurable, recursionLimit: steps + 1, durability: "sync" });
    }
  }),
);

// The harness reads this process's peak memory before it closes standard input.
console.log("done");
process.stdin.on("end", () => process.exit(0)).resume();
