import { serve } from "./server.ts"

serve({ watch: true })
