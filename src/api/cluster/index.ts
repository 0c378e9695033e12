/** `featuresmith/cluster`: durable runs across machines, on Effect Cluster and PostgreSQL. Needs `@effect/sql-pg`. */
export type { SubmitOptions } from "../../durable/cluster/client.ts"
export { ClusterError, type ClusterOptions } from "../../durable/cluster/database.ts"
export { workerLayer, workerName, type WorkerOptions } from "../../durable/cluster/worker.ts"
export { Cluster, type Submitted } from "./cluster.ts"
