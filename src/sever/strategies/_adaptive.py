# TEMPORARY draft, being rewritten by the lead
import numpy as np, os, scipy.sparse as sp
from scipy.special import softmax, log_softmax, expit
from sever.gradients import *
from sever.gradients._whiten import whiten
from sever.strategies._base import *
P=dict(R=8,PROBE=4,BROAD=3,PD=.05,NP=4,SL=.25,DBIG=3.,ZH=.5,ZRH=2.5,K=4,CUT=.5,DC=.3,DR=.3,ZR=4.5,ZC=.7,TRIM=.05,FAR=.15,GAP=.2,GP=.35,C0=2.5,LV=.4,FG=.4,COS=.93,RATIO=1.,COOK=1,KUR=0)
globals().update(P)
DEBUG=None; LOG=[]

def temperature(m,w):
    sc=np.median(np.abs(m))+1e-12; ts=np.geomspace(.3,12,25)/sc
    ll=[w@np.log(.02+.96*expit(t*m)) for t in ts]
    return ts[np.argmax(ll)]

def tail_cut(z,c0,slack=0):
    s=np.sort(z[z>c0/2]); i=np.flatnonzero(s>c0)
    if not len(i): return np.inf
    beyond=len(s)-i; within=i-np.searchsorted(s,s[i]/2)
    gain=beyond-RATIO*within-slack*np.exp(-s[i]); j=np.argmax(gain)
    return s[i[j]] if gain[j]>0 else np.inf

class View:
    def __init__(s,pr,fit,kept,convicted,rng):
        w=pr.weights; s.w=w; s.y=y=pr.codes; n=len(w); ar=np.arange(n); s.cls=fit.logits is not None
        if s.cls:
            L=fit.logits; C=L.shape[1]; o=L.copy(); o[ar,y]=-np.inf; m=L[ar,y]-o.max(1)
            T=temperature(m,w*~convicted); s.z=T*L
            p=softmax(s.z,axis=1); s.r=p-np.eye(C)[y]; h=(1-(p*p).sum(1))/(C-1)
            s.size=-s.r[ar,y]; h=h+.05*np.average(h,weights=w*kept)
            pen=fit.penalty/T*(2 if C==2 else 1)
        else:
            s.r=fit.residuals; a=np.abs(s.r[:,0]); h=np.ones(n); pen=fit.penalty
        hw=h*w*kept
        s.Z=whiten(fit.features,hw,pen,rng); s.i=1/hw.sum()
        s.hw=hw; s.kept=kept; s.pen=pen; s.lev=s.Z.row_squares()+s.i
        if s.cls:
            s.bad=-T*m/np.sqrt(1+LV*2*s.lev); s.lone=np.zeros(n,bool); s.cut=[]
            for rows in pr.class_rows():
                s.cut.append(tail_cut(s.bad[rows],C0,SL*n/C*2)); s.lone[rows]=s.bad[rows]>=s.cut[-1]
            s.om=s.size
        else:
            z=a/np.sqrt(np.where(kept,np.maximum(1-s.lev*w,.05),1+s.lev))
            sg=np.median(z[~convicted])/.6745; cut=tail_cut(z,4*sg); s.lone=z>=cut
            s.sigma=np.quantile(z[~convicted&~s.lone],.68); s.bad=z/s.sigma; s.r=s.r/s.sigma; s.size=a/s.sigma; s.om=np.minimum(s.bad,5); s.cut=cut/s.sigma
    def damage(s,rows):
        Z=s.Z.take(rows); w=s.w[rows]; r=s.r[rows]
        G=Z.rmatmat(w[:,None]*r); g0=w@r; u=Z.matmat(G)+s.i*g0; q=(G*G).sum()+s.i*g0@g0
        if s.cls:
            ts=np.geomspace(1e-4,1,40); ar=np.arange(len(rows))
            ob=[.5*t*t*q-w@log_softmax(s.z[rows]-t*u,axis=1)[ar,s.y[rows]] for t in ts]; t=ts[np.argmin(ob)]
        else: t=q/(q+w@(u*u).sum(1))
        return .5*t*t*q/w.sum()


def find(v,pr,rows,om,rng,signed,Z=None,lev=None):
    if len(rows)<8: return []
    Z=(Z or v.Z).take(rows); nrm=np.sqrt((v.lev if lev is None else lev)[rows]); o=om[rows]+1e-12; w=v.w[rows]
    sg=np.sign(v.r[rows,0]) if signed else np.ones(len(rows))
    U=Outer((sg*o/nrm)[:,None],Z)
    val,V=top_directions(U,K,weights=w,max_passes=4,random_state=rng)
    S=U.matmat(V); S=np.hstack([S,-S]); 
    M=S>=.7*np.partition(S,-3,axis=0)[-3]
    for it in range(3):
        D=U.rmatmat(M*w[:,None]); D/=np.linalg.norm(D,axis=0)+1e-300
        S=U.matmat(D); mean=(S*M*w[:,None]).sum(0)/(w@M+1e-300)
        M=S>(CUT if it==2 else .7)*mean
    strength=(S**2*M*w[:,None]).sum(0)
    out=[]; used=np.zeros(len(rows),bool)
    for j in np.argsort(-strength):
        m=M[:,j]&~used
        if m.sum()>=4 and m.sum()>.5*M[:,j].sum() and m.sum()<.2*pr.n_samples and m.sum()<.5*len(rows):
            used|=m; c=S[:,j]/o*sg*np.sign(sg[m].sum()+.5); cos=np.mean(S[m,j]/o[m]); k=min(m.sum()//2,(~M[:,j]).sum()-1)
            gap=np.sort(S[~M[:,j],j])[::-1][k]/mean[j]; fg=np.sort(c[~M[:,j]])[::-1][k]/cos
            out.append((rows[m],cos,gap,fg))
    return out

def pulls(v,groups):
    if not groups: return []
    M=np.zeros((len(v.w),len(groups)))
    for j,g in enumerate(groups): M[g,j]=v.w[g]
    D=v.Z.rmatmat(M); U=v.Z.matmat(D)+v.i*M.sum(0); total=(D*D).sum(0)+v.i*M.sum(0)**2
    out=[]
    for j,g in enumerate(groups):
        G=(v.w[g]*U[g,j])@v.r[g]; c=total[j]-v.hw[g]@U[g,j]**2
        c=max(c,v.hw@U[:,j]**2-v.hw[g]@U[g,j]**2)
        out.append(G@G/(2*c)/v.w[g].sum())
    return out

def far(F,n):
    X=getattr(F,'_X',None)
    if X is None: return None
    if sp.issparse(X): return None
    d=np.abs(X-np.median(X,0)); s=np.sort(d,0); nz=(s>0).sum(0)
    sc=s[np.minimum(n-nz//4-1,n-1),np.arange(X.shape[1])]; sc[sc==0]=np.inf
    return ((d/sc)**2).sum(1)

from sever.gradients._whiten import Whitened
class Adaptive(Strategy):
    def select(self,pr,contamination,rng,progress):
        n=pr.n_samples; held=np.zeros(n,bool); conv=held.copy(); prob=held.copy(); cookd=held.copy()
        for t in range(R):
            fit=pr.trial(~held); fit=fit if fit.features is not None else __import__('dataclasses').replace(fit,features=fit.gradients,residuals=np.sqrt(fit.gradients.row_squares())[:,None]); v=View(pr,fit,~held,conv,rng); conv=np.zeros(n,bool); prob=conv.copy()
            if t<BROAD: prob|=held&((v.size>ZH) if v.cls else (v.bad>ZRH))
            if DEBUG is not None and DEBUG[1]: print(f'  r{t} held {held.sum()} planted {DEBUG[0][held].sum()} lone {v.lone.sum()}/{DEBUG[0][v.lone].sum()}', np.round(v.cut,1))
            if t==0:
                d=far(fit.features,n)
                if d is not None: prob[highest(d,d>3*np.median(d),int(FAR*n))]=True
            cands=[]
            if t<PROBE:
                Zs=Whitened(v.Z.base,v.Z.scales,v.Z.axes[:,:0],v.Z.cuts[:0]); ls=Zs.row_squares()+v.i
                act=np.minimum(v.size/np.quantile(v.size,.75),1) if v.cls else np.ones(n)
            for rows in pr.class_rows():
                for g,cos,gap,fg in find(v,pr,rows,v.om,rng,not v.cls):
                    out=g[held[g]]; guilty=False
                    if len(out)>=max(3,.5*len(g)):
                        d=v.damage(out); sz=np.mean(v.size[out]); bad=np.mean(v.bad[out])
                        if v.cls: guilty=sz>ZC and ((gap<GAP and (fg<FG or cos>COS) and d*len(g)>DC*len(g)+.01*n) or d>10)
                        else: guilty=d>DR and sz>ZR and gap<.35
                        if DEBUG is not None:
                            LOG.append((t,len(g),DEBUG[0][g].mean(),d,sz,cos,gap,fg,v.bad[g].mean(),v.lone[g].mean()))
                            if DEBUG[1] and (guilty or DEBUG[0][g].mean()>.3): print('     m %d pure %.2f dmg %.2f size %.2f cos %.2f gap %.2f fg %.2f bad %.1f lone %.1f'%LOG[-1][1:],'GUILTY'*int(guilty))
                        if t<=PROBE and gap<GAP and (sz>ZH if v.cls else bad>ZRH): prob[g]=True
                    if guilty: conv[g]=True
                    elif t<PROBE and gap<GP and len(out)<.8*len(g): cands.append((g[~held[g]],'size',gap))
                live=rows[~held[rows]]
                if t<PROBE:
                    cands+=[(g,'dir',gap) for g,cos,gap,fg in find(v,pr,live,np.ones(n),rng,False) if gap<GP]
                    cands+=[(g,'std',gap) for g,cos,gap,fg in find(v,pr,live,act,rng,False,Zs,ls) if gap<GP]
                if t<BROAD:
                    cook=v.size**2*v.lev**COOK
                    prob[live[highest(cook[live],np.ones(len(live),bool),int(TRIM*len(rows)))]]=True
            ps=pulls(v,[c[0] for c in cands]); k=0
            for j in np.argsort(ps)[::-1]:
                g,name,gap=cands[j]; take=ps[j]>PD and k<NP
                if take: k+=prob[g].mean()<.8; prob[g]=True
                if DEBUG is not None and DEBUG[1] and (DEBUG[0][g].mean()>.3 or take): print(f'       cand {name} m {len(g)} pure {DEBUG[0][g].mean():.2f} gap {gap:.2f} pull {ps[j]:.3f}','*'*int(take))
            new=(conv|v.lone|prob)&~pr.trusted
            for rows in pr.class_rows():
                k=rows[new[rows]]
                if len(k)>len(rows)//2:
                    new[k]=False; new[k[np.argsort(-(v.bad[k]+100*conv[k]))[:len(rows)//2]]]=True
            same=(new==held).all(); held=new
            if same and t>=PROBE: break
        return Result(~held,v.bad,np.where(held,np.where(conv,0,int((conv&held).any())),-1),[Evidence('group','These rows are alike and pull the model together.',{})]*int((conv&held).any())+[Evidence('lone','Each is implausible.',{})]*int((held&~conv).any()),[Round('judge',int((~held).sum()),int(held.sum()))],'converged')
