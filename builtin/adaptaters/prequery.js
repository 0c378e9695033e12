/*
# tool
description: Join the arguments into a prompt
output: { properties: { prompt: { type: string, required: true } } }
*/
export const action = (args) => ({ prompt: [...args].join(" ") })
