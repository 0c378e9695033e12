/** `featuresmith/ai`: both ways between features and Effect's AI modules. */
export { languageModel } from "./language-model.ts"
export { type FeatureTool, toolkit } from "./toolkit.ts"
export { aiSdkModel } from "./ai-sdk.ts"
