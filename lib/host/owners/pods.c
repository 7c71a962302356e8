// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/pods.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/sysfs.h"

/* A node runs a few hundred at most, so the rest of these are pods that have gone. */
#define MOST_PODS 4096
#define ROOM_FOR_A_NODE 1024

/* The kubelet makes the folder before the pod, so a second look seldom helps. */
#define RETRY_NS (60 * RSCOPE_SECOND)

/* Kubernetes allows no other characters, so these names need no defusing. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-"

struct pod {
	char namespace[sizeof(((struct rscope_owner *)0)->pod_namespace)]; /* empty if not found */
	char name[sizeof(((struct rscope_owner *)0)->pod_name)];
	uint64_t retry_ns;
};

/* Returns what follows the word and its underscore, or NULL. */
static const char *take_word(const char *text, char *word, size_t size)
{
	size_t length = text ? strspn(text, NAME_CHARACTERS) : 0;

	if (!length || length >= size || text[length] != '_')
		return NULL;
	snprintf(word, size, "%.*s", (int)length, text);
	return text + length + 1;
}

/* It notes every pod, since another's folder may have gone by the time that we meet it. */
static void read_folder(struct rscope_pods *pods)
{
	DIR *listing = rscope_sysfs_list(AT_FDCWD, pods->folder);

	for (const char *entry; (entry = rscope_sysfs_next(&listing));) {
		struct pod found = { 0 }, *pod;
		const char *uid = take_word(entry, found.namespace, sizeof(found.namespace));
		struct rscope_key key;

		uid = take_word(uid, found.name, sizeof(found.name));
		if (!uid)
			continue;
		key = rscope_text_key("%s", uid);
		pod = pods->known.count < MOST_PODS ? rscope_hash_find_or_add(&pods->known, &key)
						    : rscope_hash_find(&pods->known, &key);
		if (pod)
			*pod = found;
	}
}

static const struct pod *find(struct rscope_pods *pods, const char *uid, uint64_t now_ns)
{
	struct rscope_key key = rscope_text_key("%s", uid);
	struct pod *pod;

	if (!pods->known.value_size)
		rscope_hash_init(&pods->known, sizeof(*pod));
	pod = rscope_hash_find(&pods->known, &key);
	if (pod && (*pod->namespace || now_ns < pod->retry_ns))
		return pod;
	while (pods->known.count > MOST_PODS - ROOM_FOR_A_NODE)
		rscope_hash_remove(&pods->known, rscope_hash_next(&pods->known, NULL));
	pod = rscope_hash_find_or_add(&pods->known, &key);
	if (pod) {
		pod->retry_ns = now_ns + RETRY_NS;
		read_folder(pods);
	}
	return pod;
}

void rscope_pods_name(struct rscope_pods *pods, uint64_t now_ns, struct rscope_owner *owner)
{
	const struct pod *pod = *owner->pod ? find(pods, owner->pod, now_ns) : NULL;

	snprintf(owner->pod_namespace, sizeof(owner->pod_namespace), "%s",
		 pod ? pod->namespace : "");
	snprintf(owner->pod_name, sizeof(owner->pod_name), "%s", pod ? pod->name : "");
}

void rscope_name_pod(struct rscope_owner *owner)
{
	static struct rscope_pods pods = { .folder = RSCOPE_POD_LOGS };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	rscope_pods_name(&pods, rscope_clock(CLOCK_MONOTONIC), owner);
	pthread_mutex_unlock(&lock);
}
