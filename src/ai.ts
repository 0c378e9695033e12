/** `featuresmith/ai`: both ways between features and Effect's AI modules. */
export { languageModel } from "./ai/language-model.ts"
export { type FeatureTool, toolkit } from "./ai/toolkit.ts"
