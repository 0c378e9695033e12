import { main } from "../src/cli/main.ts"

main(["codegen", ...process.argv.slice(2)])
