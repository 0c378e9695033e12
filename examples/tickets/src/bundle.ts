/** The entry of a bundle. `featuresmith codegen --embed` writes the module that it imports. */
import { catalog } from "../features.embed.ts"
import { serve } from "./server.ts"

serve({ catalog })
