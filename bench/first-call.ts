/** A whole program: import the contender named in argv, run its agent once, and exit. */
const { agent } = await import(`./contenders/${process.argv[2]}.ts`)
console.log((await agent("Hello")).length)
process.exit()
