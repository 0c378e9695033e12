/** `featuresmith/cluster`: durable runs across machines, on Effect Cluster and PostgreSQL. Needs `@effect/sql-pg`. */
export { Cluster, type SubmitOptions, type Submitted } from "./cluster/client.ts"
export { ClusterError, type ClusterOptions } from "./cluster/job.ts"
export { workerLayer, type WorkerOptions } from "./cluster/worker.ts"
