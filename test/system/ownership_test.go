package system

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestResizeUnderLoad(t *testing.T) {
	for _, by := range []string{"RunID", "Tenant"} {
		t.Run(by, func(t *testing.T) {
			e := rig.Start(t, rig.Options{Spec: "{partitionBy: " + by + "}"})
			load := e.MixedLoad(100)
			for _, workers := range []int{4, 2, 6, 1} {
				e.Resize(workers)
				load.Progress()
			}
			load.Finish()
		})
	}
}

func TestGrowingMovesOnlyTheNewWorkersShare(t *testing.T) {
	e := rig.Start(t, rig.Options{Workers: 3})
	before := rig.SlotsByWorker(e.Settle(3))
	e.AddWorker()
	after := rig.SlotsByWorker(e.Settle(4))
	for worker, slots := range before {
		require.Subset(t, slots, after[worker])
	}
}

func TestKilledWorkersLoseNothing(t *testing.T) {
	e := rig.Start(t, rig.Options{Workers: 3})
	load := e.MixedLoad(200)
	for _, left := range []int{2, 1} {
		e.Live()[0].Kill()
		e.Settle(left)
		load.Progress()
	}
	e.Live()[0].Kill()
	e.AddWorker()
	load.Progress()
	load.Finish()
}

func TestFrozenWorkerIsFencedOff(t *testing.T) {
	e := rig.Start(t, rig.Options{Workers: 2})
	load := e.MixedLoad(200)
	frozen := e.Workers[0]
	frozen.Signal(syscall.SIGSTOP)
	e.Settle(1)
	load.Progress()

	frozen.Signal(syscall.SIGCONT)
	e.Settle(2)
	load.Progress()
	load.Finish()
}

func TestSlotsAreTakenFromAnOwnerThatDiedHoldingTheirLocks(t *testing.T) {
	e := rig.Start(t, rig.Options{})
	e.Workers[0].Kill()
	ctx := rig.Context(t)
	conn, err := pgx.Connect(ctx, e.Postgres)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "BEGIN; UPDATE "+wire.EngineKey(e.Name)+".slots SET fence = 1")
	require.NoError(t, err)

	e.AddWorker()
	e.Seq3Load(10).Finish()
	_, err = conn.Exec(ctx, "COMMIT")
	require.Error(t, err)
}

func TestWorkerCutOffGivesUpItsSlots(t *testing.T) {
	for _, flag := range []string{"--nats", "--postgres"} {
		t.Run(flag, func(t *testing.T) {
			e := rig.Start(t, rig.Options{})
			link := relay.Start(t, map[string]string{"--nats": e.NATS, "--postgres": e.Postgres}[flag], nil)
			cutOff := e.AddWorker(flag, link.URL)
			e.Settle(2)
			load := e.MixedLoad(100)

			link.Cut()
			e.Settle(1)
			rig.Until(t, "the worker is not ready", func() bool { return !cutOff.Ready() })
			status, _ := cutOff.Get("/healthz")
			require.Equal(t, http.StatusOK, status)
			load.Progress()

			// It comes back just long enough to be given slots.
			link.Heal()
			link.Drop()
			rig.Until(t, "the worker is ready", cutOff.Ready)
			link.Cut()
			rig.Until(t, "the worker is not ready", func() bool { return !cutOff.Ready() })
			e.Settle(1)
			load.Progress()

			link.Heal()
			link.Drop()
			healed := rig.SlotsByWorker(e.Settle(2))
			load.Progress()
			load.Finish()
			require.Equal(t, healed, rig.SlotsByWorker(e.Settle(2)), "slots went on moving")
		})
	}
}

func TestSuccessorUnderTheSameName(t *testing.T) {
	e := rig.Start(t, rig.Options{})
	load := e.MixedLoad(50)
	old := e.Settle(1)[0]
	e.AddWorker("--name", old.Name)
	successor := slices.DeleteFunc(e.Settle(2), func(p view.Partition) bool { return p.ID == old.ID })[0]

	e.Workers[0].Stop()
	require.Equal(t, successor.ID, e.Settle(1)[0].ID)
	load.Progress()
	load.Finish()
}

func TestWorkerRefusesAnotherSlotCount(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{slots: 8}"})
	worker := e.AddWorker("--config", "")
	require.NotZero(t, worker.Exit())
	require.Contains(t, worker.Output(), "was created with 8 slots by run id, which cannot change")
}
