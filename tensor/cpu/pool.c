/* One job runs at a time, and its caller always takes part. Workers join through the gate, which counts the
 * free seats and the workers inside; the job lives on the caller's stack until both are 0. So a caller never
 * waits for a worker that is still waking up. */
#include "cpu/pool.h"

#include "internal/team.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum {
    SEAT = 1 << 16,
    /* Long enough to bridge the calls of a script's loop, which then pay for no wake-up. */
    SPIN_NANOSECONDS = 100000,
    SPINS_PER_YIELD = 64,
    /* Tasks may take 256 KiB, and sanitizers several times that. */
    STACK_BYTES = 2 << 20
};

typedef struct shared_job {
    const wn_context *cx;
    wn_task *run;
    void *argument;
    int64_t count;
    _Atomic int64_t next;
} shared_job;

static struct {
    _Alignas(64) atomic_int gate;
    shared_job *job;
    _Alignas(64) atomic_bool busy;
    atomic_int sleepers;
    atomic_bool caller_sleeps;
    int started; /* guarded by `busy`, like `survives_fork` */
    bool survives_fork;
    pthread_mutex_t lock;
    pthread_cond_t opened, emptied;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .opened = PTHREAD_COND_INITIALIZER,
          .emptied = PTHREAD_COND_INITIALIZER};

static bool has_seat(void) {
    return atomic_load(&pool.gate) >= SEAT;
}

static bool is_empty(void) {
    return atomic_load(&pool.gate) % SEAT == 0;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* Yields now and then, because the thread that it waits for may need this core. */
static bool spin_until(bool (*ready)(void)) {
    if (ready()) return true;
    int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
    do {
        for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
            if (ready()) return true;
            relax();
        }
        sched_yield();
    } while (nanoseconds() < deadline);
    return false;
}

static void sleep_until(bool (*ready)(void), pthread_cond_t *change) {
    pthread_mutex_lock(&pool.lock);
    while (!ready()) pthread_cond_wait(change, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

static void wake(pthread_cond_t *change, int threads) {
    pthread_mutex_lock(&pool.lock);
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < threads; i++) pthread_cond_signal(change);
}

static void run_tasks(shared_job *job, int worker) {
    while (!wn_should_stop(job->cx)) {
        int64_t task = atomic_fetch_add_explicit(&job->next, 1, memory_order_relaxed);
        if (task >= job->count) break;
        job->run(job->argument, task, worker);
    }
}

static void close_gate(void) {
    atomic_fetch_and(&pool.gate, SEAT - 1);
}

/* The seat's number, from 1, or 0 if others took them all. */
static int take_seat(void) {
    int gate = atomic_load(&pool.gate);
    while (gate >= SEAT) {
        if (atomic_compare_exchange_weak(&pool.gate, &gate, gate - SEAT + 1)) return gate / SEAT;
    }
    return 0;
}

static void *serve(void *unused) {
    (void)unused;
    for (;;) {
        if (!spin_until(has_seat)) {
            atomic_fetch_add(&pool.sleepers, 1);
            sleep_until(has_seat, &pool.opened);
            atomic_fetch_sub(&pool.sleepers, 1);
        }
        int seat = take_seat();
        if (!seat) continue;
        run_tasks(pool.job, seat);
        close_gate();
        if (atomic_fetch_sub(&pool.gate, 1) == 1 && atomic_load(&pool.caller_sleeps)) wake(&pool.emptied, 1);
    }
    return NULL;
}

/* A child has none of the workers, and may have been born while one of them held the lock. */
static void reset_in_child(void) {
    atomic_store(&pool.gate, 0);
    atomic_store(&pool.busy, false);
    atomic_store(&pool.sleepers, 0);
    atomic_store(&pool.caller_sleeps, false);
    pool.started = 0;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.opened, NULL);
    pthread_cond_init(&pool.emptied, NULL);
}

/* Starts as many as the system allows. They block all signals, which belong to the host's threads. */
static void start_workers(int wanted) {
    if (!pool.survives_fork) pool.survives_fork = pthread_atfork(NULL, NULL, reset_in_child) == 0;
    pthread_attr_t attributes;
    if (!pool.survives_fork || pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.started < wanted && pthread_create(&thread, &attributes, serve, NULL) == 0) pool.started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

static void share(shared_job *job, int helpers) {
    if (pool.started < helpers) start_workers(helpers);
    pool.job = job;
    atomic_store(&pool.gate, helpers * SEAT);
    if (atomic_load(&pool.sleepers) > 0) wake(&pool.opened, helpers);
    run_tasks(job, 0);
    close_gate();
    if (!spin_until(is_empty)) {
        atomic_store(&pool.caller_sleeps, true);
        sleep_until(is_empty, &pool.emptied);
        atomic_store(&pool.caller_sleeps, false);
    }
    pool.job = NULL;
}

static wn_team *_Atomic hosts_team;

void wn_use_team(wn_team *team) {
    hosts_team = team;
}

typedef struct team_job {
    shared_job *job;
    int seats;
    atomic_int taken;
} team_job;

static void serve_in_team(void *argument) {
    team_job *joined = argument;
    int seat = atomic_fetch_add(&joined->taken, 1);
    if (seat < joined->seats) run_tasks(joined->job, seat);
}

/* The whole team is called even for few tasks, since OpenMP ends the threads that a smaller one leaves out.
 */
static void run_shared(shared_job *job, int helpers) {
    wn_team *team = hosts_team;
    if (team) {
        team(serve_in_team, &(team_job){job, helpers + 1, 0}, (unsigned)job->cx->threads, 0);
    } else {
        share(job, helpers);
    }
}

bool wn_parallel(wn_context *cx, int64_t count, wn_task *run, void *job) {
    int helpers = wn_workers(cx, count) - 1;
    int64_t done = 0;
    if (helpers > 0 && !atomic_exchange_explicit(&pool.busy, true, memory_order_acquire)) {
        shared_job shared = {cx, run, job, count, 0};
        run_shared(&shared, helpers);
        atomic_store_explicit(&pool.busy, false, memory_order_release);
        done = atomic_load_explicit(&shared.next, memory_order_relaxed);
    }
    for (; done < count; done++) {
        if (wn_should_stop(cx) && !wn_may_continue(cx)) return false;
        run(job, done, 0);
    }
    return true;
}
