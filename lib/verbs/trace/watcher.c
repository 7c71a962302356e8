// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The thread that makes the sheet, offers it to readers and looks for stalls. It starts when the
 * process first uses a device, takes no signal, and has a table of descriptors to itself: the
 * program can neither close one of them, nor lose a number to one, nor hand one down.
 */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "util/descriptor.h"
#include "util/thread.h"
#include "verbs/trace/tracer.h"

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static int holders_errno, holders_cancel_state;

static struct watcher {
	enum {
		UNSTARTED,
		RUNNING,
		ENDED
	} state;
	struct rscope_sheet *sheet;
	int sheet_fd;
	bool shares_descriptors; /* where a sandbox forbids close_range() */
	char command[16];
	pthread_t thread;
	sem_t ready;
	sem_t stop;
} watcher;

static pthread_key_t main_thread;
static bool main_has_left;

void lock_records(void)
{
	int err = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&records_lock);
	holders_errno = err;
	holders_cancel_state = cancel_state;
}

void unlock_records(void)
{
	int err = holders_errno, cancel_state = holders_cancel_state;

	pthread_mutex_unlock(&records_lock);
	pthread_setcancelstate(cancel_state, NULL);
	errno = err;
}

/* A file beyond RLIMIT_FSIZE raises a signal, but only in this thread, which takes none. */
static struct rscope_sheet *make_sheet(int fd)
{
	struct rscope_sheet *sheet;

	if (fd < 0 || ftruncate(fd, sizeof(*sheet)))
		return NULL;
	sheet = mmap(NULL, sizeof(*sheet), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd,
		     0);
	if (sheet == MAP_FAILED)
		return NULL;
	/* A core dump would fill in all of its holes. */
	madvise(sheet, sizeof(*sheet), MADV_DONTDUMP);
	fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL);
	memcpy(sheet->head.command, watcher.command, sizeof(watcher.command));
	return sheet;
}

/* Time in which the process was stopped, or this thread starved, is not held against a QP. */
static void tick(__u64 *last_ns)
{
	__u64 now_ns;

	lock_records();
	now_ns = rscope_clock(CLOCK_MONOTONIC);
	watch_qps(now_ns, rscope_min(now_ns - *last_ns, 2 * TICK_NS));
	unlock_records();
	*last_ns = now_ns;
}

static bool await_tick(void)
{
	struct timespec due = rscope_timespec(rscope_clock(CLOCK_MONOTONIC) + TICK_NS);

	return TEMP_FAILURE_RETRY(sem_clockwait(&watcher.stop, CLOCK_MONOTONIC, &due));
}

static void *watch(void *unused)
{
	__u64 last_ns = rscope_clock(CLOCK_MONOTONIC);

	watcher.shares_descriptors = close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
	/* What libc or a sanitizer writes to standard error must not land in the sheet. */
	for (int fd = 0; !watcher.shares_descriptors && fd <= STDERR_FILENO; fd++)
		(void)!open("/", O_PATH | O_CLOEXEC);
	watcher.sheet_fd = memfd_create("rdmascope-trace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	watcher.sheet = make_sheet(watcher.sheet_fd);
	find_readers();
	if (watcher.sheet)
		offer_sheet(watcher.sheet_fd);
	sem_post(&watcher.ready);
	while (watcher.sheet && await_tick()) {
		tick(&last_ns);
		offer_sheet(watcher.sheet_fd);
	}
	leave_readers();
	rscope_close_if_open(&watcher.sheet_fd);
	return NULL;
}

static void stop_watcher(void)
{
	sem_post(&watcher.stop);
	pthread_join(watcher.thread, NULL);
}

/* It waits for the first offers, since the process may fail and end at once. */
static void start_watcher(void)
{
	int err;

	watcher.state = ENDED;
	snprintf(watcher.command, sizeof(watcher.command), "%s", program_invocation_short_name);
	/* This is quick only while the process has one thread. */
	allow_owned_turns();
	sem_init(&watcher.ready, false, 0);
	sem_init(&watcher.stop, false, 0);
	err = rscope_start_thread(&watcher.thread, watch, NULL);
	if (!err) {
		TEMP_FAILURE_RETRY(sem_wait(&watcher.ready));
		watcher.state = watcher.sheet && !main_has_left ? RUNNING : ENDED;
	}
	if (!err && watcher.state == ENDED) {
		note_gap(RSCOPE_GAP_UNATTENDED);
		stop_watcher();
	}
	if (!watcher.sheet)
		dprintf(STDERR_FILENO,
			"rdmascope: %s[%d] goes on untraced, for want of a thread or of shared memory; check 'ulimit -a'\n",
			watcher.command, getpid());
}

struct rscope_sheet *own_sheet(void)
{
	if (watcher.state == UNSTARTED)
		start_watcher();
	return watcher.sheet;
}

/* After main() calls pthread_exit(), the process ends with its last thread, which we must not be.
 */
static void follow_main_thread(void *unused)
{
	bool was_running;

	lock_records();
	main_has_left = true;
	was_running = watcher.state == RUNNING;
	if (was_running) {
		note_gap(RSCOPE_GAP_UNATTENDED);
		watcher.state = ENDED;
	}
	unlock_records();
	if (was_running)
		stop_watcher();
}

static void enter_child(void)
{
	if (watcher.state == RUNNING && watcher.shares_descriptors) {
		leave_readers();
		close(watcher.sheet_fd);
	}
	if (watcher.sheet)
		munmap(watcher.sheet, sizeof(*watcher.sheet));
	watcher = (struct watcher){ 0 };
	main_has_left = false;
	pthread_setspecific(main_thread, &watcher);
	forget_slots();
	disown_qps_after_fork();
	unlock_records();
}

__attribute__((constructor)) static void prepare(void)
{
	if (!pthread_key_create(&main_thread, follow_main_thread))
		pthread_setspecific(main_thread, &watcher);
	pthread_atfork(lock_records, unlock_records, enter_child);
}
