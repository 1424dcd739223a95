/* Kubernetes' controllers name their pods after themselves, so no API server need be asked. */
#pragma once

#include "base/macros.h"

/* How much of a pod's name is that of its Deployment, StatefulSet, DaemonSet, Job or CronJob. */
size_t workload_name_length(const char *pod);
