import type { Call, Running } from "../call.ts"

/** Once the model has answered, what it was shown is history too: a resume does not choose again. */
export const asOffered = <A>(name: string, call: Call, choose: Running<A>): Running<A> => {
  const place = call.place?.child(name)
  if (place === undefined) return choose
  if (!call.place?.child("turn 1").hasHistory()) place.forget()
  return place.once({ _tag: "Note" }, { ...call, listener: undefined }, choose)
}
