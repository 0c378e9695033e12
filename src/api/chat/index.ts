/** `featuresmith/chat`: an Effect made of bindings, as the back end of the AI SDK's `useChat`. */
export { type ChatOptions, chatResponse, type ChatTurn } from "./response.ts"
