// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From an event's name to its encoding: perf's generic names, raw codes, then libpfm4's names. */
#include <errno.h>
#include <fcntl.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

#include "host/cache/perf_event.h"
#include "util/sysfs.h"

#define PMUS "/sys/bus/event_source/devices"

/* libpfm4's pfm_perf_encode_arg_t. Its header cannot be included beside the kernel's. */
struct pfm_encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index;
	int cpu;
	int flags;
	int padding;
};

#define LLC(operation, result)                                                                 \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "LLC-loads", LLC(READ, ACCESS) },
	{ "LLC-load-misses", LLC(READ, MISS) },
	{ "LLC-stores", LLC(WRITE, ACCESS) },
	{ "LLC-store-misses", LLC(WRITE, MISS) },
	{ "LLC-prefetches", LLC(PREFETCH, ACCESS) },
	{ "LLC-prefetch-misses", LLC(PREFETCH, MISS) },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
};

static bool encode_generic(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(generic_events); i++) {
		if (!strcasecmp(name, generic_events[i].name)) {
			attr->type = generic_events[i].type;
			attr->config = generic_events[i].config;
			return true;
		}
	}
	return false;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > 2 * sizeof(attr->config) || name[1 + digits])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(name + 1, NULL, 16);
	return true;
}

static int encode_with_libpfm(const char *name, struct perf_event_attr *attr)
{
	struct pfm_encoding encoding = { .attr = attr, .size = sizeof(encoding) };
	int result = pfm_initialize();

	if (result != PFM_SUCCESS)
		return result;
	result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
	pfm_terminate();
	return result;
}

/* "0,28" or "0-3". */
static void parse_cpus(char *list, cpu_set_t *cpus)
{
	do {
		unsigned long first = strtoul(list, &list, 10);
		unsigned long last = *list == '-' ? strtoul(list + 1, &list, 10) : first;

		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_SET(first, cpus);
	} while (*list++ == ',');
}

/* An uncore PMU names the CPUs that read it. */
static void find_readers(struct rscope_perf_event *event)
{
	DIR *pmus = rscope_sysfs_list(AT_FDCWD, PMUS);
	const char *name;

	while ((name = rscope_sysfs_next(&pmus))) {
		int pmu = rscope_sysfs_open(AT_FDCWD, PMUS "/%s", name);
		char cpus[256];
		uint64_t type;

		if (!rscope_sysfs_number(pmu, "type", &type) && type == event->attr.type &&
		    !rscope_sysfs_text(pmu, "cpumask", cpus, sizeof(cpus)))
			parse_cpus(cpus, &event->readers);
		rscope_sysfs_close(pmu);
	}
}

int rscope_perf_event_named(const char *name, struct rscope_perf_event *event,
			    struct rscope_error *error)
{
	int result;

	memset(event, 0, sizeof(*event));
	snprintf(event->name, sizeof(event->name), "%s", name);
	rscope_defuse(event->name);
	if (encode_generic(name, &event->attr) || encode_raw(name, &event->attr))
		return 0;
	result = encode_with_libpfm(name, &event->attr);
	if (result != PFM_SUCCESS)
		return rscope_fail(
			error, EINVAL,
			"unknown event '%s' (%s): use one of perf's generic names, such as LLC-loads or cache-misses, a raw code such as r412e, or libpfm4's name for this CPU",
			event->name, pfm_strerror(result));
	if (event->attr.type >= PERF_TYPE_MAX)
		find_readers(event);
	return 0;
}
